//go:build release

package release

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/test/proc"
)

// stored is one of each thing that a store keeps, and what the release said of it.
type stored struct {
	ingress  *proc.Sluice
	provider *provider

	ann, paused proc.Caller
	// The callers of two created keys: one has spent its budget, and the other is revoked.
	spender, revoked proc.Caller

	queued     map[string]string // ids by message
	idempotent proc.Reply
	// answers has each lookup's body from before the upgrade.
	answers map[*lookup]string
}

// A lookup is a GET whose answer an upgrade must not change, in the part that field names.
type lookup struct {
	caller      proc.Caller
	path, field string
}

func (l *lookup) get(t *testing.T) string {
	t.Helper()
	reply := l.caller.Get(t.Context(), l.path)
	if reply.Status != http.StatusOK || reply.Field(l.field) == "" {
		t.Fatalf("%s has no %s: %v", l.path, l.field, reply)
	}
	return reply.Field(l.field)
}

// largeMessage is over the 512 KB from which a body is stored in chunks.
var largeMessage = strings.Repeat("large body ", 150_000)

func storeOneOfEach(t *testing.T, ingress *proc.Sluice, provider *provider) *stored {
	s := &stored{
		ingress: ingress, provider: provider, queued: map[string]string{}, answers: map[*lookup]string{},
		ann:     callerOf(ingress, shopKey, "ann"),
		paused:  pauseUser(t, ingress),
		spender: callerOf(ingress, createKey(t, ingress, `{"name": "spender", "tier": "vip", "daily_budget": 1.5, "models": ["m"]}`), ""),
		revoked: callerOf(ingress, createKey(t, ingress, `{"name": "revoked"}`), ""),
	}
	operate(t, ingress, http.MethodDelete, "keys/revoked", "")
	awaitStatus(t, s.revoked, "/v1/quota", http.StatusUnauthorized)
	for _, message := range []string{"small body", largeMessage} {
		s.queued[message] = s.paused.Submit(t, proc.Chat("m", message))
	}
	cancelled := s.paused.Submit(t, proc.Chat("m", "cancelled"))
	s.paused.Delete(t.Context(), "/v1/jobs/"+cancelled)
	finished := s.spender.Submit(t, proc.Chat("m", "finished"))
	wantSuccess(t, s.spender, finished)
	s.idempotent = s.idempotentCall(t)

	listed := &lookup{s.spender, "/v1/jobs", "data"}
	proc.Await(t, "the finished job to be listed", func() bool { return s.spender.Get(t.Context(), listed.path).Field("data.0.id") == finished })
	for _, l := range []*lookup{
		listed,
		{s.spender, "/v1/jobs/" + finished, "@this"},
		{s.paused, "/v1/jobs/" + cancelled, "@this"},
		{ingress.Operator(), "/admin/v1/keys", "keys"},
	} {
		s.answers[l] = l.get(t)
	}
	return s
}

func (s *stored) idempotentCall(t *testing.T) proc.Reply {
	return s.ann.With("Idempotency-Key", "once").Post(t.Context(), proc.Chat("m", "idempotent"))
}

// check wants everything to be as the release left it, and then lets the queued jobs run.
func (s *stored) check(t *testing.T) {
	before, after := facts{}, facts{}
	for l, answer := range s.answers {
		before.addValues(l.path, l.field, gjson.Parse(answer))
		after.addValues(l.path, l.field, gjson.Parse(l.get(t)))
	}
	wantKept(t, before, after)

	if again := s.idempotentCall(t); again.Status != http.StatusOK || string(again.Body) != string(s.idempotent.Body) {
		t.Errorf("the idempotent call got %v, want %v again", again, s.idempotent)
	}
	wantOneCall(t, s.provider, "idempotent")
	if reply := s.spender.Post(t.Context(), proc.Chat("m", "over the budget")); reply.Status != http.StatusPaymentRequired {
		t.Errorf("a key that had spent its budget got %v", reply)
	}
	if reply := s.revoked.Post(t.Context(), proc.Chat("m", "revoked")); reply.Status != http.StatusUnauthorized {
		t.Errorf("a revoked key got %v", reply)
	}

	for message := range s.queued {
		if s.provider.callsWith(message) > 0 {
			t.Errorf("the job %.20q ran although its user is paused", message)
		}
	}
	operate(t, s.ingress, http.MethodPost, "resume", pausedUser)
	for message, id := range s.queued {
		wantSuccess(t, s.paused, id)
		wantOneCall(t, s.provider, message)
	}
}
