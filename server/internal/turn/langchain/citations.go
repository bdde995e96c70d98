package langchain

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chatfold/chatfold/server/internal/turn/format"
)

// quotedField on a block of ours is the quote of all its sources.
const quotedField = "cited_text"

// citationsIn returns the sources of a text block of some length. Where they quote, the provider has cut its text
// into a block for each cited stretch, even in the middle of a sentence: the block is then a fragment.
func citationsIn(block fields, length int) (citations []format.Citation, isFragment bool) {
	for _, source := range slices.Concat(objectsIn(block["citations"]), objectsIn(block["annotations"])) {
		maps.Copy(source, source.object("url_citation")) // as OpenAI's chat completions nest them
		quote := cmp.Or(block.text(quotedField), source.text("cited_text", "citedText"))
		isFragment = isFragment || quote != ""
		citation := format.Citation{URL: webURL(source.text("url", "source")), Title: source.text("title", "document_title", "filename")}
		if citation.URL == "" {
			citation.Title = cmp.Or(citation.Title, quote)
		}
		start, end := source.first("startIndex", "start_index", "index"), source.first("endIndex", "end_index", "startIndex", "start_index", "index")
		citation.Start, citation.End = new(0), new(length)
		// The offsets of a citation that quotes its source are the source's.
		if quote == "" && isOffset(start) && isOffset(end) && start.Num <= end.Num {
			citation.Start, citation.End = new(int(min(start.Num, float64(length)))), new(int(min(end.Num, float64(length))))
		}
		if citation.URL != "" || citation.Title != "" {
			citations = append(citations, citation)
		}
	}
	return citations, isFragment
}

func isOffset(value gjson.Result) bool {
	return value.Type == gjson.Number && value.Num >= 0 && value.Num == math.Trunc(value.Num)
}
