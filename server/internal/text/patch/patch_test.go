package patch_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/patch"
)

const example = `{"sources":[{"thread_ts":"t1","channel":"c"}],"copies":[[1,0,1,3]],"crc32":4251825129}` + "\n[,3]"

func apply(p *patch.Patch, source string) (string, error) {
	return p.Apply(func(use func(int, text.Text)) error {
		for i := range p.Sources {
			use(i, text.Uncut(source))
		}
		return nil
	})
}

// These bytes are in files. If this fails, the format has changed and needs a new number.
func TestAPatchAppliesOnlyToTheTextThatItWasMadeFrom(t *testing.T) {
	p, err := patch.Parse(example)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := apply(p, "[1,2]"); got != "[1,2,3]" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, other := range []string{"[1,7]", "[1]", ""} {
		if got, err := apply(p, other); !errors.Is(err, patch.ErrOtherSource) {
			t.Errorf("from %q came %q, %v", other, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example, "[1,2]")
	f.Add(strings.Replace(example, `"channel":"c"}]`, `"task":"a","content":true}],"quoting":3`, 1), `"[1,2]"`)
	f.Fuzz(func(t *testing.T, value, source string) {
		p, err := patch.Parse(value)
		if err != nil || p.Size() > 1<<20 {
			return
		}
		if got, err := apply(p, source); err == nil && len(got) < p.Size() {
			t.Errorf("%d bytes came of a patch for %d", len(got), p.Size())
		}
	})
}
