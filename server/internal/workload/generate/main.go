// Command generate prints a synthetic workflow file: generate long-chat|window-chat|wide-state|dense [-scale N].
package main

import (
	"flag"
	"fmt"
	"iter"
	"log"
	"os"

	"github.com/chatfold/chatfold/server/internal/workload"
)

func main() {
	shapes := map[string]func(int) iter.Seq[workload.Write]{
		"long-chat": workload.LongChat, "window-chat": workload.WindowChat, "wide-state": workload.WideState, "dense": workload.Dense,
	}
	if len(os.Args) < 2 || shapes[os.Args[1]] == nil {
		log.Fatal("usage: generate long-chat|window-chat|wide-state|dense [-scale N]")
	}
	scale := flag.Int("scale", 1, "multiplies the number of checkpoints")
	_ = flag.CommandLine.Parse(os.Args[2:]) // exits on an error
	for write := range shapes[os.Args[1]](*scale) {
		if _, err := fmt.Println(write); err != nil {
			log.Fatal(err)
		}
	}
}
