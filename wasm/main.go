//go:build wasip1

// Command wasm is the history fold as a wasip1 reactor, for wazero and for browsers.
//
// A caller reserves its input with input(size) and writes it there. Every other call but
// fold_version returns the length of its output, or minus the length of an error message. Both are
// at output(), until the next call.
package main

import (
	"unsafe"

	"github.com/chatfold/chatfold/fold"
	"github.com/chatfold/chatfold/internal/abi"
)

var (
	guest   abi.Guest
	in, out []byte
)

func main() {}

//go:wasmexport fold_version
func foldVersion() int32 { return fold.Version }

//go:wasmexport input
func input(size uint32) unsafe.Pointer {
	in = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(in))
}

//go:wasmexport output
func output() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(out)) }

//go:wasmexport cut
func cut(keep int32) int32 { return reply(guest.Cut(int(keep))) }

//go:wasmexport push
func push() int32 { return reply(guest.Push(take())) }

//go:wasmexport fold
func foldBlob() int32 { return reply(guest.Fold(take())) }

//go:wasmexport apply
func apply() int32 { return reply(guest.Apply(take())) }

//go:wasmexport restore
func restore() int32 { return reply(guest.Restore(take())) }

//go:wasmexport messages
func messages() int32 { return reply(guest.Messages(take())) }

// take hands over the input without a copy. Nothing writes to it again, as each input is new memory.
func take() string {
	text := unsafe.String(unsafe.SliceData(in), len(in))
	in = nil
	return text
}

func reply(result []byte, err error) int32 {
	if err != nil {
		out = []byte(err.Error())
		return -int32(len(out))
	}
	out = result
	return int32(len(out))
}
