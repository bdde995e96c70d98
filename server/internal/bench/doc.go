// Package bench measures the server against its speed goals. Run it with make bench.
//
// Every row is a ratio to something measured in the same run, and none of them can fail a build.
package bench
