package cli

import (
	"context"
	"runtime"
	"time"
)

// keepSpareThreads lets Go run more threads than there are cores while the node is busy with large requests,
// until ctx ends. When those fill all of Go's threads, it notices a small request only every 10 ms, at each of
// its steps; the operating system lets a waking thread in at once. At other times, spare threads cost CPU.
func keepSpareThreads(ctx context.Context, isBusy func() bool) {
	const withSpares = 8
	usual := runtime.GOMAXPROCS(0)
	if usual >= withSpares || usual != runtime.NumCPU() { // someone has set a limit, such as a container's quota
		return
	}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if isBusy() {
			runtime.GOMAXPROCS(withSpares)
		} else {
			runtime.GOMAXPROCS(usual)
		}
	}
}
