package text_test

import (
	"encoding/hex"
	"testing"

	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/text"
)

const pinnedText = `[{"lc":1,"type":"constructor","id":["langchain_core","messages","AIMessage"],"kwargs":{"content":"` +
	`Ninety-six bytes make a long string, which is a piece of its own, and stands in a pack and not in the recipe.",` +
	`"tool_calls":[],"invalid_tool_calls":[],"additional_kwargs":{},"response_metadata":{}}}]`

// These bytes are in databases. If this fails, the format has changed and needs a new number.
func TestFormat2StillReads(t *testing.T) {
	recipe, _ := hex.DecodeString("02001d37b705937ff9a201c20104006211e615003182b2010c02006d5a21b6150048143a7b7d7d7d5d")
	pack, _ := hex.DecodeString("28b52ffd206fb50200f2861417903709fa25a9527eed91426c12a9a91c2b6e1d60660901014b570cd94ede3b5137ad8d52e9ba379a56e2a635d1048d7913d056ecd235dea7dc49268a1e92785154b836a38ed1f230d8700838a4f504470300")
	h := newHeap(t)
	h.packs[1] = store.Pack{Data: pack}
	if got := h.text(text.Recipe{Data: recipe, Row: "owner"}).String(); got != pinnedText {
		t.Errorf("got %s", got)
	}
}
