package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/chatfold/chatfold/internal/rawjson"
	"github.com/chatfold/chatfold/server/internal/ingest"
	"github.com/chatfold/chatfold/server/internal/refusal"
	"github.com/chatfold/chatfold/server/internal/store"
	"github.com/chatfold/chatfold/server/internal/turn/format"
	"github.com/chatfold/chatfold/server/internal/turn/transcript"
)

// unfinished is what an adapter tells of the work after its run's last checkpoint.
type unfinished struct {
	settings
	Run string `json:"run"`
	// At is that checkpoint, or the one that the run began from.
	At      string            `json:"at"`
	Tasks   []transcript.Task `json:"tasks"`
	Resumed bool              `json:"resumed"`
	Seen    []string          `json:"seen"`
	// Drafts have all the events of the answers that were being generated.
	Drafts []draftUpdate `json:"drafts"`
}

func (u unfinished) ending(options transcript.Options) transcript.Ending {
	for i := range u.Drafts {
		u.Drafts[i].End = true
	}
	changes := changesOf(options.Format, options.Reasoning, map[string]*format.Stream{}, u.Drafts)
	return transcript.Ending{
		ID: digestOf(u.Run + " " + u.At), Time: now(), Tasks: u.Tasks, Resumed: u.Resumed, Seen: u.Seen, Drafts: format.Drafts(changes),
	}
}

// add writes a note with what a page adds to the latest checkpoint's chat, unless that is nothing.
func (n *notes) add(ctx context.Context, pageOf func(transcript.Chat) transcript.Page) error {
	at, err := n.recordedPlaceAt(ctx, n.chat, n.latest.ThreadTS, n.format)
	if err != nil {
		return err
	}
	before := format.Encode(at.Record)
	page := pageOf(at.Chat)
	if err := at.check(page); err != nil || len(page.Entries) == 0 && format.Encode(page.Record) == before {
		return err
	}
	return n.write(ctx, n.latest, note{}, blobsOf(page, ""))
}

// Closed is what the state must gain for its turn to be over. It is null if the chat has gone another way.
type Closed struct {
	Additions []transcript.Addition `json:"additions"`
}

// Close ends a turn that was stopped, or left unfinished, in the chat. Its adapter then does so in the state.
func (s *Service) Close(ctx context.Context, workflow int64, body string) (Closed, error) {
	return store.InBatch(ctx, s.Store, workflow, func(ctx context.Context) (Closed, error) { return s.close(ctx, workflow, body) })
}

func (s *Service) close(ctx context.Context, workflow int64, body string) (closed Closed, err error) {
	var request struct {
		unfinished
		Tail []transcript.Message `json:"tail"`
	}
	options, err := s.read(body, &request, &request.settings)
	if err = cmp.Or(err, checkName("run", request.Run)); err != nil {
		return closed, err
	}
	pageOf := func(chat transcript.Chat) transcript.Page {
		page, additions := transcript.Close(chat, request.ending(options), request.Tail, options)
		closed.Additions = append([]transcript.Addition{}, additions...)
		return page
	}
	if request.NoChat {
		pageOf(emptyChat)
		return closed, nil
	}
	n, err := s.openNotes(ctx, workflow, options.Format)
	if err == nil && n.latest.state() == request.At {
		n.run = request.Run
		err = n.add(ctx, pageOf)
	}
	return closed, err
}

const maxInterrupts = 1000

// End ends a run, once the chat has all that its drafts showed.
func (s *Service) End(ctx context.Context, workflow int64, body string) (store.Run, error) {
	return store.InBatch(ctx, s.Store, workflow, func(ctx context.Context) (store.Run, error) { return s.end(ctx, workflow, body) })
}

func (s *Service) end(ctx context.Context, workflow int64, body string) (run store.Run, err error) {
	var request struct {
		unfinished
		State        store.RunState     `json:"state"`
		Error        string             `json:"error"`
		Interrupts   []format.Interrupt `json:"interrupts"`
		PausedBefore []string           `json:"paused_before"`
	}
	options, err := s.read(body, &request, &request.settings)
	if err = cmp.Or(err, checkName("run", request.Run), ingest.CheckName("at", request.At, ingest.MaxName)); err != nil {
		return run, err
	}
	ending := store.NewEnding(request.Run, request.State)
	ending.ThreadTS, ending.Error = request.At, ingest.ErrorText(request.Error)
	switch request.State {
	case store.Finished, store.Stopped:
		return s.Store.EndRun(ctx, workflow, ending)
	case store.Waiting:
		interrupts := options.Format.Interrupts(request.Interrupts, request.PausedBefore)
		ending.Interrupts = format.Encode(append([]format.Interrupt{}, interrupts...))
		if len(interrupts) > maxInterrupts || len(ending.Interrupts) > ingest.MaxRunBody {
			return run, refusal.TooLarge("interrupts are past the limit of %d, or of %d bytes in all", maxInterrupts, ingest.MaxRunBody)
		}
	case store.Lost:
		if running := runningTools(request.Tasks); running != nil {
			ending.Error = ingest.ErrorText(transcript.UnknownOutcome(running))
		}
	case store.Failed:
	default:
		return run, refusal.Invalid(`state must be "finished", "waiting", "stopped", "failed" or "lost"`)
	}
	if run, err = s.Store.LatestRun(ctx, workflow); err != nil {
		return run, err
	}
	n, err := s.openNotes(ctx, workflow, options.Format)
	if err != nil {
		return run, err
	}
	// A retry that ends before its first write has only read a checkpoint of an earlier attempt.
	if n.run = request.Run; run.ID == request.Run && run.State.Open() && n.latest.state() == request.At {
		if !request.NoChat {
			err = n.add(ctx, func(chat transcript.Chat) transcript.Page {
				return transcript.Pause(chat, request.ending(options), options)
			})
		}
		ending.ThreadTS = n.latest.ThreadTS
	}
	if err != nil {
		return run, err
	}
	return s.Store.EndRun(ctx, workflow, ending)
}

func runningTools(tasks []transcript.Task) (names []string) {
	for _, task := range tasks {
		for _, tool := range task.Tools {
			if !tool.Returned && !tool.Threw && !slices.Contains(names, tool.Name) {
				names = append(names, tool.Name)
			}
		}
	}
	return names
}

// diedUnheard is false for a lost run that its adapter has ended itself.
func diedUnheard(run store.Run) bool { return run.State == store.Lost && run.ThreadTS == "" }

// keepLost puts what a lost run's drafts show into the chat, before they are dropped. If mayAsk, the adapter first gives
// the work that the run had stored.
func (n *notes) keepLost(ctx context.Context, run store.Run, request settings, options transcript.Options, mayAsk bool) error {
	if !diedUnheard(run) || request.NoChat {
		return nil
	} else if mayAsk && request.Given.Tasks == nil && n.latest.state() != "" {
		return &Ask{Tasks: true, State: n.latest.state()}
	}
	drafts, err := n.draftsOf(ctx, n.chat.ID, run.ID)
	if err != nil {
		return err
	}
	ending := transcript.Ending{ID: digestOf(run.ID), Time: now(), Tasks: request.Given.Tasks, Drafts: drafts, IsBlind: true}
	if err := n.add(ctx, func(chat transcript.Chat) transcript.Page { return transcript.Pause(chat, ending, options) }); err != nil {
		return err
	}
	return n.open(ctx, n.chat.ID)
}

// endLost is keepLost for a thread that goes on outside any run.
func (s *Service) endLost(ctx context.Context, workflow int64, request settings, options transcript.Options) error {
	run, err := s.Store.LatestRun(ctx, workflow)
	if err != nil || !diedUnheard(run) {
		return err
	}
	n, err := s.openNotes(ctx, workflow, options.Format)
	if err != nil {
		return err
	}
	if err := n.keepLost(ctx, run, request, options, false); err != nil {
		return err
	}
	run.ThreadTS = n.latest.ThreadTS
	_, err = s.Store.EndRun(ctx, workflow, run)
	return err
}

func (s *Service) draftsOf(ctx context.Context, workflow int64, run string) ([]format.Draft, error) {
	set, err := s.Store.Drafts(ctx, workflow, run)
	if err != nil {
		return nil, err
	}
	var changes []format.Change
	err = json.Unmarshal([]byte(set.Whole()), &changes)
	return format.Drafts(changes), err
}

// LostError is what readers are told of a run whose lease has run out, as JSON: which tools were under way, so that
// they know before they retry. Where drafts do not tell, any open call may have been.
func (s *Service) LostError(ctx context.Context, workflow int64) string {
	run, err := s.Store.LatestRun(ctx, workflow)
	if err != nil {
		return rawjson.Null
	}
	var names []string
	drafts, _ := s.draftsOf(ctx, workflow, run.ID)
	for _, draft := range drafts {
		if draft.Running != nil && draft.Running.Type == "tool" {
			names = append(names, draft.Running.Name)
		}
	}
	if chat, err := s.Chats.Open(ctx, workflow); err == nil && names == nil {
		record, _ := storedRecord(ctx, chat, chat.Latest.Cursor.ThreadTS)
		for _, call := range record.Open {
			names = append(names, call.Name)
		}
	}
	if names == nil {
		return rawjson.Null
	}
	return ingest.ErrorText(transcript.UnknownOutcome(names))
}
