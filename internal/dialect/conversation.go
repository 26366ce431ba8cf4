package dialect

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

const (
	// maxOpeningMessages bounds the search for the first user message.
	maxOpeningMessages = 16
	// openingBytes is how much of a bare prompt stands for its conversation. A shorter one is not worth a cache.
	openingBytes = 2048
	// billingHeader starts a line that Claude Code puts before its system prompt, and changes with every request.
	billingHeader = "x-anthropic-billing-header:"
)

var (
	fieldPromptCacheKey = field{name: "prompt_cache_key", isHint: true}
	fieldSystem         = field{name: "system", isHint: true}
	fieldInstructions   = field{name: "instructions", isHint: true}
)

// Conversation returns a number that is the same for each turn of one conversation of one key, or 0 if there is no telling.
// It goes by the first of: prompt_cache_key, the session that a header or Claude Code's metadata names, and how the prompt opens.
func (r Request) Conversation(keyName, session string) uint64 {
	if r.shape == nil || r.shape.opening == nil {
		return 0
	}
	o := &r.outline
	var f fingerprint
	f.digest.Reset()
	f.add(keyName)
	if name := cmp.Or(o.get(fieldPromptCacheKey).Str, session, claudeCodeSession(metadataUser(o))); name != "" {
		f.add(name)
	} else if found := r.shape.opening(o, &f); !found {
		return 0
	}
	return max(1, f.digest.Sum64())
}

// claudeCodeSession finds the session in either form of Claude Code's user id: a JSON object, or user_…_session_….
func claudeCodeSession(userID string) string {
	if strings.HasPrefix(userID, "{") {
		return gjson.Get(userID, "session_id").Str
	}
	_, session, _ := strings.Cut(userID, "_session_")
	return session
}

// fingerprint hashes what a prompt says, however it is written. Every process gets the same sum.
type fingerprint struct{ digest xxhash.Digest }

func (f *fingerprint) add(text string) {
	_, _ = f.digest.WriteString(text)
	_, _ = f.digest.WriteString("\x00")
}

// addMessages adds a list of messages up to the first user's, and reports whether it has one.
func (f *fingerprint) addMessages(list []byte) bool {
	for i := range maxOpeningMessages {
		message := gjson.GetBytes(list, strconv.Itoa(i)) // which leaves the later ones unread
		f.addContent(message.Get("content"))
		if message.Get("role").Str == "user" {
			return true
		}
	}
	return false
}

// addContent takes a string and a list of one text block alike, since clients change one into the other to mark it for caching.
func (f *fingerprint) addContent(content gjson.Result) {
	if !content.IsArray() {
		f.addText(content.Str)
		return
	}
	for _, block := range content.ForEach {
		if text := block.Get("text"); text.Exists() {
			f.addText(text.Str)
			continue
		}
		for name, value := range block.ForEach {
			if name.Str != "cache_control" && name.Str != "prompt_cache_breakpoint" { // these move on with each turn
				f.add(value.Raw)
			}
		}
	}
}

func (f *fingerprint) addText(text string) {
	if strings.HasPrefix(text, billingHeader) {
		_, text, _ = strings.Cut(text, "\n")
	}
	if text != "" {
		f.add(text)
	}
}

func messagesOpening(o *outline, f *fingerprint) bool {
	f.addContent(o.get(fieldSystem))
	return f.addMessages(o.raw(fieldMessages))
}

func responsesOpening(o *outline, f *fingerprint) bool {
	f.addContent(o.get(fieldInstructions))
	if o.is(fieldInput, jsonString) {
		f.addContent(o.get(fieldInput))
		return true
	}
	return f.addMessages(o.raw(fieldInput))
}

func completionsOpening(o *outline, f *fingerprint) bool {
	prompt := o.raw(fieldPrompt)
	if len(prompt) <= openingBytes {
		return false
	}
	f.add(string(prompt[:openingBytes]))
	return true
}
