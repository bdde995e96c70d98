package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// instance is one running module. It has one user at a time.
type instance struct {
	module    api.Module
	functions map[string]api.Function
	trapped   bool // the guest's state cannot be trusted
}

func instantiate(engine wazero.Runtime, compiled wazero.CompiledModule) (*instance, error) {
	// The guest's clock stands still. Go stops collecting garbage once that seems to take half of the time,
	// and only its scheduler, which never runs between exports, would start it again.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").WithNanotime(func() int64 { return 1 }, 1)
	module, err := engine.InstantiateModule(experimental.WithMemoryAllocator(context.Background(), allocator), compiled, config)
	if err != nil {
		return nil, fmt.Errorf("start the module: %w", err)
	}
	return &instance{module: module, functions: map[string]api.Function{}}, nil
}

func (i *instance) weight() int { return max(int(i.module.Memory().Size()), startingMemory) }

func (i *instance) close() { _ = i.module.Close(context.Background()) }

// send calls an export with an input, and returns a copy of its output.
func (i *instance) send(name string, input []byte) (string, error) {
	at, err := i.call("input", uint64(len(input)))
	if err != nil {
		return "", err
	}
	if !i.module.Memory().Write(uint32(at), input) {
		return "", i.trap("input", errOutOfRange)
	}
	size, err := i.call(name)
	if err != nil || size == 0 {
		return "", err
	}
	at, err = i.call("output")
	if err != nil {
		return "", err
	}
	output, ok := i.module.Memory().Read(uint32(at), uint32(max(size, -size)))
	switch {
	case !ok:
		return "", i.trap("output", errOutOfRange)
	case size < 0:
		return "", fmt.Errorf("module refused %s: %s", name, output)
	}
	return string(output), nil
}

func (i *instance) call(name string, arguments ...uint64) (int32, error) {
	function := i.functions[name]
	if function == nil {
		function = i.module.ExportedFunction(name)
		i.functions[name] = function
	}
	results, err := function.Call(context.Background(), arguments...)
	if err != nil {
		return 0, i.trap(name, err)
	}
	return api.DecodeI32(results[0]), nil
}

var errOutOfRange = errors.New("pointer out of range")

func (i *instance) trap(name string, err error) error {
	i.trapped = true
	return fmt.Errorf("module trapped in %s, perhaps at its memory limit: %w", name, err)
}
