package bench

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chatfold/chatfold/server/internal/api"
	"github.com/chatfold/chatfold/server/internal/testbed"
)

func timed(action func()) time.Duration {
	started := time.Now()
	action()
	return time.Since(started)
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func medianOf(runs int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = measure()
	}
	return median(times)
}

var plainHTTP = &http.Client{Transport: &http.Transport{DisableCompression: true}}

// timedGet reads a route to its end, and keeps nothing of it.
func timedGet(w testbed.Workflow, route string) time.Duration {
	request, err := http.NewRequest(http.MethodGet, w.URL+api.Base+w.Path(route), nil)
	testbed.Must(w.T, err)
	return timedRequest(w, request)
}

// timedDuoMessages is timedGet for the query with which GitLab's chat panel opens a chat.
func timedDuoMessages(w testbed.Workflow) time.Duration {
	body := testbed.GraphQLBody(testbed.PanelQuery, w.Variables())
	request, err := http.NewRequest(http.MethodPost, w.URL+api.GraphQLPath, strings.NewReader(body))
	testbed.Must(w.T, err)
	return timedRequest(w, request)
}

func timedRequest(w testbed.Workflow, request *http.Request) time.Duration {
	request.Header.Set("Authorization", "Bearer "+w.Token)
	return timed(func() {
		response, err := plainHTTP.Do(request)
		testbed.Must(w.T, err)
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			w.T.Fatalf("%s: %s, %v", request.URL.Path, response.Status, err)
		}
	})
}

// allocated returns the bytes that the server allocates during an action.
func allocated(c *testbed.Client, action func()) float64 {
	const series = "go_memstats_alloc_bytes_total"
	first, before := c.Metric(series), c.Metric(series)
	action()
	return max(c.Metric(series)-before-(before-first), 0) // less what asking costs
}

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

// row prints a figure beside its goal. A goal of 0 is none.
func row(name, figure string, value, goal float64, goalText string) {
	verdict := ""
	if goal > 0 {
		verdict = "goal " + goalText
		if value > goal {
			verdict += "  MISSED"
		}
	}
	fmt.Printf("  %-52s %-44s %s\n", name, figure, verdict)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func kilobytes(name string, bytes, goal float64) {
	row(name, fmt.Sprintf("%.1f KB", bytes/1000), bytes/1000, goal, fmt.Sprintf("%g KB", goal))
}
