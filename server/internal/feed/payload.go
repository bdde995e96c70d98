package feed

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"
)

// codec spells changes for other nodes. A payload is the sender's name, each change's kind and workflow, and
// then the sealed deltas of those of the kind Drafts, as in "NODE c12 t7 t9 =SEALED". A node that cannot open
// them, as while the service token is being replaced, still has the hints.
type codec struct {
	node string
	sealer
}

func newCodec() codec { return codec{node: rand.Text()} }

const (
	maxPayload = 7999
	sealMark   = " ="
)

// payloads spells as many changes in each as fit, since each costs every node a wakeup.
func (c codec) payloads(changes []Change) (all []string) {
	for len(changes) > 0 {
		var payload string
		payload, changes = c.payload(changes)
		all = append(all, payload)
	}
	return all
}

func (c codec) payload(changes []Change) (payload string, rest []Change) {
	hints, deltas := []byte(c.node), []byte(nil)
	for rest = changes; len(rest) > 0; rest = rest[1:] {
		moreHints, moreDeltas := strconv.AppendInt(append(hints, ' ', byte(rest[0].Kind)), rest[0].Workflow, 10), deltas
		if rest[0].Kind == Drafts && c.secret != "" {
			moreDeltas = rest[0].Delta.appendTo(deltas)
		}
		if len(moreHints)+len(sealMark)+base64.RawStdEncoding.EncodedLen(sealSize+len(moreDeltas)) > maxPayload {
			break // never at the first, as a delta is small
		}
		hints, deltas = moreHints, moreDeltas
	}
	if payload = string(hints); len(deltas) > 0 {
		payload += sealMark + c.seal(deltas, payload)
	}
	return payload, rest
}

// read returns the changes in another node's payload.
func (c codec) read(payload string) (heard []Change) {
	sender, _, _ := strings.Cut(payload, " ")
	if sender == c.node {
		return nil
	}
	hints, sealed, _ := strings.Cut(payload, sealMark)
	deltas := deltaReader{c.open(sealed, hints)}
	heard = make([]Change, 0, strings.Count(hints, " "))
	for field := range strings.FieldsSeq(hints[len(sender):]) {
		workflow, err := strconv.ParseInt(field[1:], 10, 64)
		if err != nil {
			continue
		}
		change := Change{Workflow: workflow, Kind: Kind(field[0]), Remote: true}
		if change.Kind == Drafts {
			change.Delta = deltas.next()
		}
		heard = append(heard, change)
	}
	return heard
}

func (d Delta) appendTo(data []byte) []byte {
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(d.From)), uint64(d.To))
	for _, text := range [...]string{d.Run, d.Changes} {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	return data
}

// deltaReader gives zero deltas once its data has run out.
type deltaReader struct{ rest []byte }

func (r *deltaReader) next() Delta {
	return Delta{From: int64(r.number()), To: int64(r.number()), Run: r.text(), Changes: r.text()}
}

func (r *deltaReader) number() uint64 {
	number, size := binary.Uvarint(r.rest)
	r.rest = r.rest[max(size, 0):]
	return number
}

func (r *deltaReader) text() string {
	size := r.number()
	text := r.rest[:min(size, uint64(len(r.rest)))]
	r.rest = r.rest[len(text):]
	return string(text)
}
