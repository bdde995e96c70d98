package feed

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func codecWith(secret string) codec {
	c := newCodec()
	c.secret = secret
	return c
}

func (c codec) readAll(payloads []string) (heard []Change) {
	for _, payload := range payloads {
		heard = append(heard, c.read(payload)...)
	}
	return heard
}

func FuzzHints(f *testing.F) {
	f.Add("other c1 d9223372036854775807", []byte{})
	f.Add(" c  x -", []byte{0xff})
	f.Add("other t1 c2 t3 =AAAA", Delta{"run", 1, 2, `[{"draft":"d","drop":true}]`}.appendTo(nil))
	f.Fuzz(func(t *testing.T, payload string, deltas []byte) {
		sender, receiver := codecWith("secret"), codecWith("secret")
		heard := receiver.readAll([]string{payload, payload + sealMark + sender.seal(deltas, payload)})
		heard = slices.DeleteFunc(heard, func(c Change) bool { return c.Kind < 'a' || c.Kind > 'z' })
		for i, change := range heard {
			heard[i].Delta = OfDrafts(0, change.Delta).Delta
		}
		sent := sender.payloads(heard)
		if again := receiver.readAll(sent); len(heard) > 0 && !reflect.DeepEqual(again, heard) {
			t.Errorf("hints %v came through as %v", heard, again)
		}
		if own := sender.readAll(sent); own != nil {
			t.Errorf("a node heard its own hints %v", own)
		}
	})
}

func TestDeltasOfAnySizeFitIntoPayloads(t *testing.T) {
	var changes []Change
	for size := 0; size < 9000; size += 97 {
		changes = append(changes, OfDrafts(1<<62, Delta{"run", 1 << 62, 1<<62 + 1, strings.Repeat("x", size)}))
		changes[len(changes)-1].Remote = true
	}
	payloads := codecWith("secret").payloads(changes)
	for _, payload := range payloads {
		if len(payload) >= 8000 {
			t.Errorf("a payload has %d bytes", len(payload))
		}
	}
	if !reflect.DeepEqual(codecWith("secret").readAll(payloads), changes) {
		t.Error("the changes did not come through")
	}
}

func TestADeltaOpensOnlyWithItsSecretAndItsHints(t *testing.T) {
	payload := codecWith("secret").payloads([]Change{OfDrafts(7, Delta{"run", 1, 2, "[]"})})[0]
	for name, heard := range map[string][]Change{
		"another secret":   codecWith("other").read(payload),
		"no secret":        codecWith("").read(payload),
		"another workflow": codecWith("secret").read(strings.Replace(payload, " t7", " t8", 1)),
	} {
		if len(heard) != 1 || heard[0].Kind != Drafts || heard[0].Delta != (Delta{}) {
			t.Errorf("with %s a node heard %v, want a bare hint", name, heard)
		}
	}
}
