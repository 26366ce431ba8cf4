package dialect

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/translate"
	"github.com/sluice/sluice/internal/work"
)

// maxStateRefs bounds the ids and encrypted items that one request names, since each may cost a read of the store.
const maxStateRefs = 8192

var (
	fieldPreviousResponse = field{name: "previous_response_id"}
	fieldConversation     = field{name: "conversation"}
	fieldStoredPrompt     = field{name: "prompt"}
	fieldStore            = field{name: "store", isHint: true}
	fieldThread           = field{name: "thread"}
	fieldContainer        = field{name: "container"}
)

// State is what ties a request to one provider's account.
type State struct {
	// Refs is what it names, with the newest last. Their ids may point into the request's body.
	Refs []work.StateRef
	// NamesUpload says that it names something that no answer issues: a file, a vector store or a stored prompt.
	NamesUpload bool
	// StoresAnswer says that the provider will keep the answer, for later requests to name by its ids.
	StoresAnswer bool
}

// State finds the stored state that a request names.
func (r Request) State() (State, *apierror.Problem) {
	s := State{NamesUpload: r.outline.namesFile}
	if r.shape != nil && r.shape.findState != nil {
		r.shape.findState(&r.outline, &s)
	}
	if len(s.Refs) > maxStateRefs {
		return State{}, invalid("The request names more than %d stored or encrypted items; compact the conversation.", maxStateRefs)
	}
	return s, nil
}

// NeedsItsAccount reports whether the request makes no sense without what it names.
// Earlier reasoning can be left behind, and the translation knows which items are only that.
func (s *State) NeedsItsAccount() bool {
	return s.NamesUpload || slices.ContainsFunc(s.Refs, func(ref work.StateRef) bool {
		return ref.Kind != work.EncryptedState && ref.Kind != work.ItemState
	})
}

// add takes an id, or an object that has one.
func (s *State) add(kind work.StateKind, id gjson.Result) {
	switch {
	case id.IsObject():
		s.addMembers(kind, id, "id")
	case id.Str != "" && len(s.Refs) <= maxStateRefs:
		s.Refs = append(s.Refs, work.StateRef{Kind: kind, ID: id.Str})
	}
}

// addMembers takes every member that some parser would know by the name, or a second copy could hide another key's id.
func (s *State) addMembers(kind work.StateKind, object gjson.Result, name string) {
	for _, value := range members(object, name) {
		s.add(kind, value)
	}
}

func messagesState(o *outline, s *State) {
	s.add(work.ContainerState, o.get(fieldContainer))
	s.addMembers(work.ThreadState, o.get(fieldThread), "previous_message_id")
	s.StoresAnswer = o.has(fieldThread)
}

func responsesState(o *outline, s *State) {
	if o.is(fieldInput, jsonArray) {
		for _, item := range view(o.raw(fieldInput)).ForEach {
			s.addItem(item)
		}
	}
	for _, tool := range view(o.raw(fieldTools)).ForEach {
		s.addTool(tool)
	}
	s.add(work.ConversationState, o.get(fieldConversation))
	s.add(work.ResponseState, o.get(fieldPreviousResponse))
	s.NamesUpload = s.NamesUpload || o.has(fieldStoredPrompt)
	s.StoresAnswer = !o.is(fieldStore, jsonFalse)
}

// addItem takes an item of a Responses input. Its id counts only if the provider must look the item up by it.
func (s *State) addItem(item gjson.Result) {
	var refers, typed, carried bool
	for key, value := range item.ForEach {
		switch is := func(name string) bool { return strings.EqualFold(key.Str, name) }; {
		case is("type"):
			typed = typed || value.Str != "" && value.Str != "reasoning"
			refers = refers || value.Str == "item_reference"
		case is("content"):
			carried = carried || value.Str != "" || value.IsArray() && value.Get("0").Exists()
		case is("encrypted_content"):
			carried = carried || value.Str != ""
			if !translate.IsSealed(value.Str) { // what a translation wrote is stored nowhere
				s.add(work.EncryptedState, value)
			}
		case is("container_id"):
			s.add(work.ContainerState, value)
		}
	}
	if refers || !typed && !carried { // a reference may leave out its type, and reasoning may come as a summary alone
		s.addMembers(work.ItemState, item, "id")
	}
}

func (s *State) addTool(tool gjson.Result) {
	for key, value := range tool.ForEach {
		switch name := strings.ToLower(key.Str); name {
		case "container", "environment":
			s.add(work.ContainerState, value)
			s.addMembers(work.ContainerState, value, "container_id")
			s.NamesUpload = s.NamesUpload || value.Get("file_ids.0").Exists()
		case "vector_store_ids":
			s.NamesUpload = true
		}
	}
}

// view parses JSON without copying it. The bytes must not change while the result is in use.
func view(data []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(data), len(data)))
}

// UnknownState is what a provider says of an id that it does not know. Clients match the wording, and start afresh.
func UnknownState(ref work.StateRef) *apierror.Problem {
	switch ref.Kind {
	case work.ResponseState:
		return apierror.Newf(apierror.PreviousResponseNotFound, "Previous response with id '%.200s' not found.", ref.ID)
	case work.EncryptedState:
		return apierror.Newf(apierror.InvalidEncryptedContent, "The encrypted content %.8s... could not be verified.", ref.ID)
	case work.ThreadState:
		return apierror.Newf(apierror.ThreadNotFound, "No thread was found for previous_message_id '%.200s'.", ref.ID)
	default:
		return NotStored(ref)
	}
}

// NotStored is the 404 for an id that is unknown.
func NotStored(ref work.StateRef) *apierror.Problem {
	kind := string(ref.Kind)
	return apierror.Newf(apierror.NotFound, "%s with id '%.200s' not found.", strings.ToUpper(kind[:1])+kind[1:], ref.ID)
}
