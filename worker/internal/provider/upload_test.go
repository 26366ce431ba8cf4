package provider

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/attempt"
)

func TestLargeRequestLeavesMemoryAndIsReloadedForALateError(t *testing.T) {
	const words = "Your credit balance is too low"
	for said, want := range map[string]attempt.Blame{"hello": attempt.Account, words: attempt.Unproven} {
		t.Run(said, func(t *testing.T) {
			t.Parallel()
			body := `{"model":"m","messages":[{"role":"user","content":"` + strings.Repeat(" ", maxKeptRequest) + said + `"}]}`
			forgotten := make(chan struct{})
			f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				<-forgotten
				answer(http.StatusBadRequest, worded(words))(w, r)
			})
			spec := f.request(api.Chat, body)
			spec.Sent, spec.Reload = func() { close(forgotten) }, func() []byte { return []byte(body) }
			report, _ := f.do(spec)
			var got attempt.Blame
			if report.Failure != nil {
				got = report.Failure.Blame
			}
			if got != want {
				t.Errorf("got %s, blaming %q, want %q", report.Verdict, got, want)
			}
		})
	}
}
