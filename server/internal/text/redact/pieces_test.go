package redact_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/text"
	"github.com/chatfold/chatfold/server/internal/text/redact"
	"github.com/chatfold/chatfold/server/internal/workload"
)

// workflow holds texts in memory as the store would, and redacts each both by its pieces and whole.
type workflow struct {
	*testing.T
	catalog *text.Catalog
	packs   map[int64][]byte
	reader  text.Reader
	stored  int // bytes, before compression

	byPieces, whole *redact.Redactor
	pieces          *redact.Pieces
	replaced        int
}

func newWorkflow(t *testing.T, secret string) *workflow {
	w := &workflow{T: t, catalog: text.NewCatalog(1), packs: map[int64][]byte{}, byPieces: redactor(t, secret), whole: redactor(t, secret)}
	w.pieces = w.byPieces.Pieces()
	return w
}

func (w *workflow) put(outline *text.Outline) text.Text {
	encoder := text.NewEncoder(w.catalog)
	recipe := encoder.Recipe(outline, "")
	w.stored += len(recipe) + encoder.Added()
	for _, pack := range encoder.Packs() {
		w.catalog.Add(pack)
		w.packs[pack.ID] = pack.Data
	}
	texts, err := w.reader.Read([]text.Recipe{{Data: recipe}}, func(ids []int64, each func(int64, []byte) error) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			err = each(ids[i], w.packs[ids[i]])
		}
		return err
	})
	if err != nil {
		w.Fatal(err)
	}
	return texts[0]
}

func (w *workflow) blob(json string) {
	w.Helper()
	outline, count := w.pieces.JSON(w.put(text.Cut(json)))
	want, wantCount := w.whole.JSON(json)
	w.compare(json, outline, count, want, wantCount, func(stored string) string { return stored })
}

func (w *workflow) pendingWrite(content string) {
	w.Helper()
	data := rawjson.Quote(content)
	outline, count := w.pieces.Data(w.put(text.CutQuoted(data)))
	want, wantCount := w.whole.Data(data)
	w.compare(data, outline, count, want, wantCount, rawjson.Unquote)
}

func (w *workflow) compare(got string, outline *text.Outline, count int, want string, wantCount int, value func(string) string) {
	w.Helper()
	if outline != nil {
		got = w.put(outline).String()
	}
	if value(got) != value(want) || count != wantCount || w.byPieces.InKeys() != w.whole.InKeys() {
		w.Fatalf("replaced %d, want %d; in keys %v\n got %.2000s\nwant %.2000s", count, wantCount, w.byPieces.InKeys(), got, want)
	}
	w.replaced += count
}

func TestTheWorkGrowsAsTheStoredSizeDoes(t *testing.T) {
	const secret, steps = "sk-live-0123456789", 150
	encoded := func(stored string) string { return base64.StdEncoding.EncodeToString([]byte(stored)) }
	for name, write := range map[string]func(w *workflow, list string){
		"snapshots":      (*workflow).blob,
		"pending writes": (*workflow).pendingWrite,
		"one string":     func(w *workflow, list string) { w.blob(`{"document":` + rawjson.Quote(list) + "}") },
		"base64":         func(w *workflow, list string) { w.pendingWrite(encoded(list)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, author := newWorkflow(t, secret), workload.NewAuthor(1)
			message := func(status string) string {
				stored := fmt.Sprintf(`{"status":%q,"content":%s,"key":%q}`, status, author.Text(1500), secret)
				return stored + strings.Repeat(" ", 2-len(stored)%3) // so that an edit keeps base64 aligned
			}
			var list []string
			for step := range steps {
				list = append(list, message("new"))
				list[step/2] = message("edited")
				write(w, rawjson.List(list))
			}
			if w.replaced != steps*(steps+1)/2 {
				t.Errorf("replaced %d", w.replaced)
			}
			searched, joined := w.byPieces.Searched(), w.whole.Searched()
			t.Logf("stored %d bytes, searched %d; the joined texts take %d", w.stored, searched, joined)
			if searched > 2*w.stored || w.stored > joined/4 {
				t.Error("the work or the stored size is too much")
			}
		})
	}
}

func TestPiecesGiveWhatTheWholeTextGives(t *testing.T) {
	t.Parallel()
	long := strings.Trim(workload.NewAuthor(2).Text(6000), `"`)
	for i, secret := range []string{"sk-12345678", "12345678", `pä"ss\word/🙂`, "aaaaaaaa", `","key":"`, strings.Repeat("ab", 2000), long} {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		for range 3 {
			w, filler := newWorkflow(t, secret), []string{" ", "a", "x", `\`, `"`, "é", "\n", "0f", "Quite plain words. "}
			stored := func(size int) (stored string) {
				for len(stored) < size {
					if random.IntN(60+size/20) == 0 {
						stored += secret
					}
					stored += strings.Repeat(filler[random.IntN(len(filler))], 1+random.IntN(9))
				}
				return stored
			}
			var members []string
			for range 12 {
				content := stored([]int{10, 200, 20_000}[random.IntN(3)])
				switch random.IntN(6) {
				case 0:
					content = rawjson.Quote(content)
				case 1:
					content = base64.StdEncoding.EncodeToString([]byte(content))
				case 2:
					content = "data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte(rawjson.Quote(content)))
				}
				key := rawjson.Quote(stored([]int{1, 1, 1, 150}[random.IntN(4)]))
				members = append(members, key+strings.Repeat(" ", random.IntN(2)*random.IntN(5000))+":["+rawjson.Quote(content)+`,12345678,"key",{}]`)
				json := "{" + strings.Join(members, ",") + "}"
				w.blob(json)
				w.pendingWrite(json)
				w.pendingWrite(content)
				w.pendingWrite(strings.ToValidUTF8(json[:random.IntN(len(json))], ""))
				members = members[max(0, len(members)-4):]
			}
		}
	}
}

func FuzzPieces(f *testing.F) {
	f.Add(`{"a":["`, `words \\n sk-12345 `, `"],"sk-12345":12345678}`, "sk-12345", uint16(700))
	f.Add(`[`, `{"a":"12345678","b":[12345678,[]]},`, `null]`, "12345678", uint16(300))
	f.Add(`"`, "c2stMTIzNDUg", `"`, "sk-12345", uint16(2000))
	f.Fuzz(func(t *testing.T, start, middle, end, secret string, times uint16) {
		stored := start + strings.Repeat(middle, min(int(times), 50_000/(1+len(middle)))) + end
		if _, err := redact.New(secret); err != nil || !utf8.ValidString(stored) || !utf8.ValidString(secret) {
			return
		}
		w := newWorkflow(t, secret)
		w.pendingWrite(stored)
		if cleaned, err := rawjson.Clean(stored, 100); err == nil {
			w.blob(cleaned)
		}
	})
}
