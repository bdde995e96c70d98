// Command image packs a static Linux binary of chatfold into a container image, without a container engine.
//
//	image ARCH VERSION <binary >image.tar
//
// The archive is an OCI layout that also has Docker's manifest.json, so every engine loads it. The same input gives the same bytes.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: image ARCH VERSION <binary >image.tar")
		os.Exit(2)
	}
	binary, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = writeImage(os.Stdout, binary, os.Args[1], os.Args[2])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}
