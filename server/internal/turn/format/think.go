package format

import (
	"regexp"
	"slices"
	"strings"
)

// Some models write their reasoning into the text, between tags.
var (
	thinkTags  = []string{"<think>", "<thinking>", "</think>", "</thinking>"}
	thinkMarks = regexp.MustCompile("`+|</?think(?:ing)?>")
)

// ThinkSplitter takes apart text that arrives in chunks. A tag inside Markdown code is text.
type ThinkSplitter struct {
	// Undecided is the end of the last chunk, if the next may complete a tag or a run of backticks.
	Undecided string `json:"undecided,omitempty"`
	// Before is the two bytes before that, with x for any that is no space.
	Before   string `json:"before,omitempty"`
	Thinking bool   `json:"thinking,omitempty"`
	// Fence is how many backticks opened the code that the text is in.
	Fence int `json:"fence,omitempty"`
}

// Push returns the text and the reasoning that a chunk decides.
func (s *ThinkSplitter) Push(chunk string) []Part {
	text := s.Undecided + chunk
	end := undecidedFrom(text)
	s.Undecided = text[end:]
	return s.split(text[:end])
}

// End is Push for the last chunk.
func (s *ThinkSplitter) End(chunk string) []Part {
	text := s.Undecided + chunk
	s.Undecided = ""
	return s.split(text)
}

func (s *ThinkSplitter) split(text string) (parts []Part) {
	from := 0
	take := func(to int) {
		if to > from && s.Thinking {
			parts = append(parts, Part{Type: ReasoningPart, Text: text[from:to]})
		} else if to > from {
			parts = append(parts, Part{Type: TextPart, Text: text[from:to]})
		}
	}
	var marks [][]int
	if strings.ContainsAny(text, "`<") {
		marks = thinkMarks.FindAllStringIndex(text, -1)
	}
	for _, mark := range marks {
		start, end := mark[0], mark[1]
		isClosing := strings.HasPrefix(text[start:], "</")
		switch {
		case text[start] == '`':
			s.passBackticks(end - start)
		case s.Fence > 0 || isClosing != s.Thinking:
		case !isClosing && s.before(text[:start]) == "x " && strings.IndexAny(text[end:min(end+1, len(text))], " ,") == 0:
			// A tag with a word's spacing in the middle of a sentence is one that the text talks about.
		default:
			take(start)
			from, s.Thinking = end, !s.Thinking
		}
	}
	take(len(text))
	s.Before = s.before(text)
	return parts
}

// before is what Before would be after a text.
func (s *ThinkSplitter) before(text string) string {
	last := []byte(s.Before + text[max(0, len(text)-2):])
	last = last[max(0, len(last)-2):]
	for i, letter := range last {
		if letter > ' ' {
			last[i] = 'x'
		}
	}
	return string(last)
}

func (s *ThinkSplitter) passBackticks(count int) {
	switch {
	case s.Thinking:
	case s.Fence == 0:
		s.Fence = count
	case s.Fence == count:
		s.Fence = 0
	}
}

func undecidedFrom(text string) int {
	end, tagStart := len(strings.TrimRight(text, "`")), strings.LastIndexByte(text, '<')
	if end < len(text) || tagStart < 0 {
		return end
	}
	// What follows a whole opening tag tells whether it is only mentioned.
	tail := text[tagStart:]
	isClosing := strings.HasPrefix(tail, "</") && strings.HasSuffix(tail, ">")
	if !isClosing && slices.ContainsFunc(thinkTags, func(tag string) bool { return strings.HasPrefix(tag, tail) }) {
		return tagStart
	}
	return end
}

// SplitThinking takes a finished text apart. It returns nil if that has no reasoning.
func SplitThinking(text string) []Part {
	if !strings.Contains(text, "<think") && !strings.Contains(text, "</think") {
		return nil
	}
	if lacksOpeningTag(text) {
		text = "<think>" + text
	}
	var splitter ThinkSplitter
	parts := splitter.End(text)
	// A tag that is never closed is one that the text talks about, unless the text was cut off while thinking.
	onlyMentioned := splitter.Thinking && !strings.HasPrefix(strings.TrimSpace(text), "<think")
	if onlyMentioned || len(parts) > 0 && parts[0].Text == text {
		return nil
	}
	for i := range parts {
		parts[i].Text = strings.TrimSpace(parts[i].Text)
	}
	return append([]Part{}, parts...)
}

// lacksOpeningTag is for chat templates that put that tag into the prompt, so that only the closing one is generated.
func lacksOpeningTag(text string) bool {
	thought, _, closed := strings.Cut(text, "</think>")
	isMention := strings.TrimRight(thought, " `\"'") != thought
	return closed && !isMention && !strings.Contains(thought, "<think") && !strings.Contains(thought, "```")
}
