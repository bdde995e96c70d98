// Package e2e tests a whole server through its routes and sockets, on both stores.
package e2e
