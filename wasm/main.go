//go:build wasip1

// Command wasm is the history fold as a wasip1 reactor, for wazero and for browsers.
//
// A caller reserves its input with input(size) and writes it there. Every other call but
// fold_version returns the length of its output, or minus the length of an error message. Both are
// at output(), until the next call.
package main

import (
	"unsafe"

	"github.com/chatfold/chatfold/fold/history"
	"github.com/chatfold/chatfold/internal/abi"
)

var (
	guest   abi.Guest
	in, out []byte
)

func main() {}

// FoldVersion returns the version of the rules.
//
//go:wasmexport fold_version
func FoldVersion() int32 { return history.Version }

// Input reserves the next call's input.
//
//go:wasmexport input
func Input(size uint32) unsafe.Pointer {
	in = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(in))
}

// Output returns where the last call's output is.
//
//go:wasmexport output
func Output() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(out)) }

// Fold folds packed blobs, for the server.
//
//go:wasmexport fold
func Fold() int32 { return reply(guest.Fold(take())) }

// Push keeps packed steps for Match, for the server.
//
//go:wasmexport push
func Push() int32 { return reply(guest.Push(take())) }

// Match folds a snapshot against what was pushed, for the server.
//
//go:wasmexport match
func Match() int32 { return reply(guest.Match(take())) }

// Forget drops what was pushed, for the server.
//
//go:wasmexport forget
func Forget() int32 { return reply(guest.Forget()) }

// Cut keeps the first steps, for the browser.
//
//go:wasmexport cut
func Cut(keep int32) int32 { return reply(guest.Cut(int(keep))) }

// Apply takes an update's items and returns their steps, for the browser.
//
//go:wasmexport apply
func Apply() int32 { return reply(guest.Apply(take())) }

// Restore is Apply without output, for stored steps.
//
//go:wasmexport restore
func Restore() int32 { return reply(guest.Restore(take())) }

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
