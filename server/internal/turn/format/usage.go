package format

import "github.com/tidwall/gjson"

// Usage is the tokens that a model has reported.
type Usage struct {
	Model         string
	Input, Output int64
}

// Reported is the usage among some of a run's events.
type Reported struct {
	Usage []Usage
	// IsTotal says that it is the whole run's, and so takes the place of what earlier events reported.
	IsTotal bool
}

// UsageOf reads counts under the names that the AI SDK and AG-UI share. It is not ok without any.
func UsageOf(model string, counts gjson.Result) (usage Usage, ok bool) {
	input, output := counts.Get("inputTokens"), counts.Get("outputTokens")
	return Usage{model, input.Int(), output.Int()}, input.Type == gjson.Number || output.Type == gjson.Number
}
