package demo

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/chatfold/chatfold/server/internal/remote"
)

// api is the little of chatfold's HTTP API that an agent needs.
type api struct{ *remote.Client }

type checkpoint struct {
	ThreadTS      string            `json:"thread_ts"`
	ParentTS      string            `json:"parent_ts,omitempty"`
	Run           string            `json:"run,omitempty"`
	CurrentThread int               `json:"current_thread"`
	Checkpoint    map[string]string `json:"checkpoint"`
	Metadata      map[string]string `json:"metadata"`
	ChannelKeys   []string          `json:"channel_keys"`
	ChannelBlobs  []blob            `json:"channel_blobs"`
}

type blob struct {
	Channel    string `json:"channel"`
	Version    string `json:"version"`
	WriteType  string `json:"write_type"`
	StepAction string `json:"step_action"`
	Data       packed `json:"data"`
}

// packed is a value that travels as base64 of zlib of JSON.
type packed struct{ value any }

// A compressor takes longer to allocate than a small blob takes to compress.
var compressors = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

func (p packed) MarshalJSON() ([]byte, error) {
	var data bytes.Buffer
	compressor := compressors.Get().(*zlib.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&data)
	if err := json.NewEncoder(compressor).Encode(p.value); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return json.Marshal(data.Bytes())
}

func (a api) createWorkflow(ctx context.Context, goal string) (int64, error) {
	var created struct {
		ID int64 `json:"id"`
	}
	body := map[string]string{} // without a title, the first message names the chat
	if goal != "" {
		body["goal"], body["title"] = goal, goal
	}
	err := a.call(ctx, http.MethodPost, "", body, &created)
	return created.ID, err
}

func (a api) write(ctx context.Context, workflow int64, written checkpoint) error {
	return a.call(ctx, http.MethodPost, fmt.Sprintf("/%d/checkpoints", workflow), written, new(struct{}))
}

// resume reads the agent's state at a checkpoint.
func (a api) resume(ctx context.Context, workflow int64, threadTS string) (position, error) {
	var read struct {
		ParentTS      string `json:"parent_ts"`
		CurrentThread int    `json:"current_thread"`
		Checkpoint    struct {
			ChannelValues struct {
				Log []entry `json:"ui_chat_log"`
			} `json:"channel_values"`
		} `json:"checkpoint"`
	}
	path := fmt.Sprintf("/%d/checkpoints/by_thread_ts?thread_ts=%s", workflow, url.QueryEscape(threadTS))
	err := a.call(ctx, http.MethodGet, path, nil, &read)
	return position{threadTS: threadTS, parentTS: read.ParentTS, group: read.CurrentThread, log: read.Checkpoint.ChannelValues.Log}, err
}

func (a api) call(ctx context.Context, method, path string, body, result any) error {
	var payload strings.Builder
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	return a.Call(ctx, method, path, payload.String(), result)
}
