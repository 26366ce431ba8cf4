package simulator

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"
)

// maxStoredResponses bounds the responses that an account keeps. The least recently used give way.
const maxStoredResponses = 10_000

// An account issues ids and encrypted content that no other takes. Without a name it issues plain ids, keeps nothing and takes any.
type account struct {
	name      string
	responses *lru.Cache[string, []byte]
}

func newAccount(name string) account {
	responses, _ := lru.New[string, []byte](maxStoredResponses) // fails only for a size of 0
	return account{name: name, responses: responses}
}

// idPrefix is what its ids have before a call's number.
func (a account) idPrefix() string {
	if a.name == "" {
		return "simulated-"
	}
	return fmt.Sprintf("simulated-%s-", a.name)
}

// issued reports whether an id, such as msg_simulated-a-1, is one of the account's.
func (a account) issued(id string) bool {
	_, number, found := strings.Cut(id, "_"+a.idPrefix())
	return found && strings.Trim(number, "0123456789") == ""
}

// encryptedPrefix begins all of OpenAI's encrypted content.
const encryptedPrefix = "gAAAAA"

func encrypt(id string) string {
	return encryptedPrefix + base64.RawURLEncoding.EncodeToString([]byte(id))
}

func decrypt(content string) string {
	id, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(content, encryptedPrefix)) // what is garbled is nobody's
	return string(id)
}

// check refuses a request that names what the account does not have.
func (a account) check(req *request) *problem {
	switch {
	case a.name == "":
		return nil
	case req.previousResponse != "" && !a.responses.Contains(req.previousResponse):
		return unknown(400, "previous_response_not_found", "Previous response", req.previousResponse)
	case req.previousMessage != "" && !a.issued(req.previousMessage):
		return unknown(404, "thread_not_found", "Thread", req.previousMessage)
	}
	for _, item := range req.prompt.ForEach {
		if content := item.Get("encrypted_content").Str; content != "" && !a.issued(decrypt(content)) {
			return &problem{400, "invalid_request_error", "invalid_encrypted_content", "invalid_request_error", "The encrypted content could not be verified.", 0}
		}
		if id := item.Get("id").Str; item.Get("type").Str == "item_reference" && !a.issued(id) {
			return unknown(404, "not_found", "Item", id)
		}
	}
	return nil
}

func unknown(status int, code, what, id string) *problem {
	return &problem{status, "invalid_request_error", code, "not_found_error", fmt.Sprintf("%s with id '%s' not found.", what, id), 0}
}

// keep stores a response, unless its request says not to.
func (a account) keep(api dialect, answer *answer) {
	if _, ok := api.(responses); ok && a.name != "" && !answer.unstored {
		a.responses.Add("resp_"+answer.id, api.whole(answer))
	}
}

// serveResponse retrieves or deletes a stored response.
func (a account) serveResponse(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	response, ok := a.responses.Get(id)
	if !ok {
		unknown(404, "not_found", "Response", id).write(w, openAIErrors{})
		return
	}
	if r.Method == http.MethodDelete {
		a.responses.Remove(id)
		response = fmt.Appendf(nil, `{"id":%s,"object":"response","deleted":true}`, quote(id))
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(response) // fails only if the caller has left
}

// encryptedItem is reasoning or a compaction, which only the account that wrote the answer can read.
func encryptedItem(a *answer, kind, idPrefix string) string {
	id := idPrefix + "_" + a.id
	return fmt.Sprintf(`{"id":%s,"type":%q,"summary":[],"encrypted_content":%q}`, quote(id), kind, encrypt(id))
}

// compaction is OpenAI's /v1/responses/compact.
type compaction struct{ openAIErrors }

func (compaction) whole(a *answer) []byte {
	usage := gjson.GetBytes(responses{}.whole(a), "usage").Raw
	if a.noUsage {
		usage = "null"
	}
	return fmt.Appendf(nil, `{"id":"resp_%s","object":"response.compaction","created_at":%d,"output":[%s],"usage":%s}`,
		a.id, a.created, encryptedItem(a, "compaction", "cmp"), usage)
}
