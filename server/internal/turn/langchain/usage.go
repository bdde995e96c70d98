package langchain

import "strings"

// Model implements format.Format. LangChain joins a name that came in several chunks to itself.
func (Format) Model(reported string) string {
	const shortest = 4
	if len(reported) <= shortest {
		return reported
	}
	if period := strings.Index((reported + reported)[1:], reported) + 1; period >= shortest {
		return reported[:period]
	}
	return reported
}
