// Package cluster tests processes of the built command as they are run in production: several on one
// database, under faults and under load. Its tests need Linux.
package cluster
