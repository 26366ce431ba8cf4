package dialect

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/sse"
	"github.com/sluice/sluice/internal/work"
)

// maxIssued bounds the ids that are taken from one answer.
const maxIssued = 4096

// An issuer says where an endpoint's answers issue state.
type issuer struct {
	// signs and storedSigns are text without which an answer or an event issues nothing, and need not be parsed.
	// The second counts only if the provider stores the answer.
	signs, storedSigns []string
	// find takes a whole answer or the data of an event.
	find func(*StateWatcher, gjson.Result)
}

var (
	responsesIssuer = issuer{
		signs: []string{`"encrypted_content"`, `"container_id"`, `"conversation"`}, storedSigns: []string{`"id"`},
		find: (*StateWatcher).inResponses,
	}
	messagesIssuer = issuer{signs: []string{`"container"`}, storedSigns: []string{`"id"`}, find: (*StateWatcher).inMessages}
)

// A StateWatcher finds the state that one answer issues. It returns each ref once, and keeps no hold on the answer's bytes.
type StateWatcher struct {
	issuer *issuer // nil if the endpoint issues none
	stored bool
	seen   []work.StateRef
}

// WatchState returns a watcher for an answer. stored is the request's State.StoresAnswer.
func WatchState(e api.Endpoint, stored bool) StateWatcher {
	return StateWatcher{issuer: dialects[e].issuer, stored: stored}
}

// InAnswer returns what a plain answer issues.
func (w *StateWatcher) InAnswer(body []byte) []work.StateRef {
	before := len(w.seen)
	if w.mayIssue(body) {
		w.issuer.find(w, view(body))
	}
	return w.seen[before:]
}

// InEvents returns what some whole events of a stream issue.
func (w *StateWatcher) InEvents(events []byte) []work.StateRef {
	if !w.mayIssue(events) {
		return nil
	}
	before := len(w.seen)
	for reader := sse.NewReader(bytes.NewReader(events), len(events)+1); ; {
		event, err := reader.Next()
		if err != nil {
			return w.seen[before:]
		}
		w.InAnswer(event.Data)
	}
}

func (w *StateWatcher) mayIssue(data []byte) bool {
	holds := func(sign string) bool { return bytes.Contains(data, []byte(sign)) }
	return w.issuer != nil && (slices.ContainsFunc(w.issuer.signs, holds) || w.stored && slices.ContainsFunc(w.issuer.storedSigns, holds))
}

func (w *StateWatcher) add(kind work.StateKind, id gjson.Result) {
	if id.Str != "" && len(w.seen) < maxIssued && !slices.Contains(w.seen, work.StateRef{Kind: kind, ID: id.Str}) {
		w.seen = append(w.seen, work.StateRef{Kind: kind, ID: strings.Clone(id.Str)})
	}
}

func (w *StateWatcher) inResponses(data gjson.Result) {
	if item := data.Get("item"); item.IsObject() {
		w.inItem(item)
		return
	}
	if response := data.Get("response"); response.IsObject() {
		data = response
	}
	if w.stored {
		w.add(work.ResponseState, data.Get("id"))
	}
	w.add(work.ConversationState, data.Get("conversation.id"))
	// A compaction gives back items of its input, under whatever ids the caller wrote.
	echoes := data.Get("object").Str == "response.compaction"
	for _, item := range data.Get("output").ForEach {
		if !echoes || item.Get("type").Str == "compaction" {
			w.inItem(item)
		}
	}
}

// inItem must see every copy of an item: OpenAI encrypts it anew for each event that it is in.
func (w *StateWatcher) inItem(item gjson.Result) {
	if w.stored {
		w.add(work.ItemState, item.Get("id"))
	}
	w.add(work.EncryptedState, item.Get("encrypted_content"))
	w.add(work.ContainerState, item.Get("container_id"))
	w.add(work.ContainerState, item.Get("environment.container_id"))
}

func (w *StateWatcher) inMessages(data gjson.Result) {
	if message := data.Get("message"); message.IsObject() {
		data = message
	}
	if w.stored {
		w.add(work.ThreadState, data.Get("id"))
	}
	w.add(work.ContainerState, data.Get("container.id"))
	w.add(work.ContainerState, data.Get("delta.container.id"))
}
