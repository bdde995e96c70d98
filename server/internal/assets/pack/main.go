// Command pack compresses its input with brotli's best level, which takes seconds: too long for a request
// to wait. "make module" runs it on the module, and the result is committed beside the other assets.
package main

import (
	"errors"
	"io"
	"log"
	"os"

	"github.com/andybalholm/brotli"
)

func main() {
	writer := brotli.NewWriterLevel(os.Stdout, brotli.BestCompression)
	_, err := io.Copy(writer, os.Stdin)
	err = errors.Join(err, writer.Close())
	if err != nil {
		log.Fatal(err)
	}
}
