// Command link stands for a network in benchmarks: it relays connections to a port on loopback, and delays each
// direction. It prints its own port. For each line of its input it prints its counts so far, and it ends with its input.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"
)

var (
	port  = flag.Int("port", 0, "the port to relay to")
	delay = flag.Duration("delay", time.Millisecond, "the delay each way")

	// A round trip begins whenever a client speaks first, or after its server has.
	roundTrips, bytesUp, bytesDown atomic.Int64
)

func main() {
	flag.Parse()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	_, own, _ := net.SplitHostPort(listener.Addr().String())
	fmt.Println(own)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Printf(`{"roundTrips":%d,"up":%d,"down":%d}`+"\n", roundTrips.Load(), bytesUp.Load(), bytesDown.Load())
	}
}

func relay(client net.Conn) {
	server, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: *port})
	if err != nil {
		_ = client.Close()
		return
	}
	var clientSpoke atomic.Bool
	go pass(client, server, func(size int) {
		if bytesUp.Add(int64(size)); !clientSpoke.Swap(true) {
			roundTrips.Add(1)
		}
	})
	pass(server, client, func(size int) {
		bytesDown.Add(int64(size))
		clientSpoke.Store(false)
	})
}

// pass goes on reading while chunks wait, so that the delay does not limit the rate.
func pass(from, to net.Conn, count func(size int)) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer to.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the other direction's read finds a broken connection
		}
	}()
	defer close(chunks)
	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		count(size)
		chunks <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(*delay)}
	}
}
