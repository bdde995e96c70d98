package ingest

import "slices"

// MaxWrites is the limit of one list of writes.
const MaxWrites = 100

// The kinds of write in a list, each named as the field that holds its body.
const (
	WriteCheckpoint = "checkpoint"
	WritePending    = "pending"
	WriteUsage      = "usage"
	WriteEnd        = "end"
)

// Write is one item of a list of writes. Its body is that of its kind's own route, and has not been checked.
type Write struct {
	Kind string
	Body Fields
}

// Writes reads the body of a list of writes.
func (f Fields) Writes() (writes []Write, err error) {
	const list = "writes"
	kinds := []string{WriteCheckpoint, WritePending, WriteUsage, WriteEnd}
	for i, value := range f.list(list, MaxWrites) {
		item := f.item(list, i, value)
		if len(item.members) != 1 || !slices.Contains(kinds, item.members[0].Name) || item.members[0].Value[0] != '{' {
			f.invalid(list, "must hold objects with one field, checkpoint, pending, usage or end, which is an object")
			break
		}
		// A fault of one body is no fault of the list.
		body := Fields{fault: new(error)}
		body.members = body.split("body", item.members[0].Value)
		writes = append(writes, Write{item.members[0].Name, body})
	}
	if len(writes) == 0 {
		f.invalid(list, "is missing or empty")
	}
	return writes, f.Err()
}
