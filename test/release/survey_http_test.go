//go:build release

package release

import (
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/test/proc"
)

const (
	chatBody  = `{"model":"m","max_tokens":10,"messages":[{"role":"user","content":"Hello"}]}`
	inputBody = `{"model":"m","input":"Hello"}`
	postChat  = "POST " + proc.ChatPath
)

// apis has a request for each of the providers' APIs, by its path under /v1.
var apis = map[string]struct {
	body    string
	streams bool
}{
	"chat/completions":      {chatBody, true},
	"responses":             {inputBody, true},
	"messages":              {chatBody, true},
	"embeddings":            {inputBody, false},
	"messages/count_tokens": {chatBody, false},
}

func (s *survey) calls() {
	for _, path := range slices.Sorted(maps.Keys(apis)) {
		request, api := "POST /v1/"+path, apis[path]
		s.ask(s.ann, request, api.body, "")
		s.ask(s.ann, request, `{"model":"unknown"`, "with broken JSON")
		if api.streams {
			s.ask(s.ann, request, streamed(api.body), "streamed")
		}
	}
	s.ask(s.ann, "POST /v1/chat", chatBody, "")
	s.ask(s.sluice.Caller().With("X-Api-Key", shopKey), postChat, chatBody, "with x-api-key")
	s.ask(s.ann, postChat, proc.Chat("falling-back", "Hello"), "that falls back")
	s.ask(s.ann, "GET /v1/models", "", "")
	s.ask(s.ann, "GET /v1/models/m", "", "")
	s.ask(s.ann, "GET /v1/quota", "", "")

	once := s.ann.With("Idempotency-Key", "once")
	s.ask(once, postChat, chatBody, "with an Idempotency-Key")
	s.ask(once, postChat, chatBody, "repeated")
	s.ask(once, postChat, proc.Chat("m", "another body"), "with a used Idempotency-Key")
}

func (s *survey) jobs() {
	s.ask(s.ann, "GET /v1/jobs/"+s.ann.Submit(s.t, chatBody)+"?wait=1m", "", "that succeeds")
	s.ask(s.ann, "GET /v1/jobs/"+s.ann.Submit(s.t, proc.Chat("refusing", "Hello"))+"?wait=1m", "", "that fails")
	proc.Await(s.t, "both jobs to be listed", func() bool { return s.ann.Get(s.t.Context(), "/v1/jobs").Field("data.#") == "2" })
	next := s.ask(s.ann, "GET /v1/jobs?limit=1", "", "").Field("next")
	s.addBody("GET /v1/jobs?after=", string(s.ann.Get(s.t.Context(), "/v1/jobs?after="+next).Body))

	job := "/v1/jobs/" + s.ask(s.paused.Async(), postChat, chatBody, "async").Field("id")
	proc.Await(s.t, "the job to have a position", func() bool { return s.paused.Get(s.t.Context(), job).Field("position") != "" })
	s.ask(callerOf(s.sluice, shopKey, ""), "GET "+job+"?user=paused", "", "that is queued")
	s.ask(s.ann, "GET "+job, "", "of another user")
	s.ask(s.paused, "DELETE "+job, "", "")
}

func (s *survey) refusals() {
	s.ask(callerOf(s.sluice, "wrong", "ann"), postChat, chatBody, "with a wrong key")
	s.ask(s.ann, postChat, proc.Chat("unknown", "Hello"), "for an unknown model")
	s.ask(s.ann, postChat, proc.Chat("down", "Hello"), "while the provider fails")
	s.ask(s.paused.With("Sluice-Max-Wait", "1s"), postChat, chatBody, "that waits too long")
	s.ask(s.ann, "GET /v1/unknown", "", "")
	s.ask(s.ann, "PUT /v1/quota", "", "")

	scarce := callerOf(s.sluice, shopKey, "bob").With("X-User-Tier", "scarce")
	s.ask(scarce, postChat, chatBody, "in another tier")
	s.ask(scarce, postChat, chatBody, "over the rate")

	small := callerOf(s.sluice, createKey(s.t, s.sluice, `{"name": "small", "daily_budget": 1.5, "models": ["m"]}`), "")
	s.ask(small, postChat, proc.Chat("down", "Hello"), "for a model that the key may not use")
	s.ask(small, postChat, chatBody, "within the budget")
	s.ask(small, postChat, chatBody, "over the budget")

	narrow := callerOf(s.sluice, createKey(s.t, s.sluice, `{"name": "narrow", "max_queued": 1}`), "")
	pause(s.t, s.sluice, `{"key": "narrow"}`, narrow)
	proc.Await(s.t, "a job to be queued", func() bool { return narrow.Async().Post(s.t.Context(), chatBody).Status == http.StatusAccepted })
	proc.Await(s.t, "a full queue", func() bool { return narrow.Async().Post(s.t.Context(), chatBody).Field("error.code") == "queue_full" })
	s.ask(narrow.Async(), postChat, chatBody, "with a full queue")
}
