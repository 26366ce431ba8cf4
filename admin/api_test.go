package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

func TestAKeyIsShownOnceAndWorksUntilRevoked(t *testing.T) {
	t.Parallel()
	f := start(t, "sesame")
	for _, name := range []string{"team", "a/b c?%", ".."} {
		created := must(f.client.CreateKey(t.Context(), admin.Key{KeyJSON: control.KeyJSON{Name: name, Tier: "pro"}, DailyBudget: 0.07}))
		if key := f.Control.State().Authenticate(created.Secret); key == nil || key.Tier != "pro" || key.DailyBudget != 7*policy.Dollar/100 {
			t.Fatalf("%s: the secret gives %+v", name, key)
		}
		_, list := f.do(t, http.MethodGet, "/admin/v1/keys", "")
		if !strings.Contains(list, `"`+name+`"`) || strings.Contains(list, created.Secret) || strings.Contains(list, policy.HashKey(created.Secret)) {
			t.Errorf("the list must have the name and nothing of the secret: %s", list)
		}
		must(f.client.RevokeKey(t.Context(), name))
		if f.Control.State().Authenticate(created.Secret) != nil {
			t.Errorf("%s still works", name)
		}
	}
}

func TestACancellationIsAnsweredOnceItIsStoredByWhicheverDispatcher(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	answers := []status.CancelProgress{{Epoch: 1, Cancelled: 9, Unstored: 9}, {Epoch: 1, Unstored: 4}, {Epoch: 2, Cancelled: 4, Unstored: 4}, {Epoch: 2}}
	epochs := make(chan uint64, len(answers))
	must(bus.AskCancel.Serve(f.Conn.Bus, func(cancel status.Cancel) (status.CancelProgress, bool) {
		epochs <- cancel.Epoch
		return answers[len(epochs)-1], true
	}))
	paused := must(f.client.Pause(t.Context(), admin.Pause{Selector: work.Selector{Key: "shop"}, Cancel: true}))
	if paused.Cancelled != 9 || len(epochs) != len(answers) {
		t.Fatalf("got %+v after %d answers", paused, len(epochs))
	}
	if got := []uint64{<-epochs, <-epochs, <-epochs, <-epochs}; !slices.Equal(got, []uint64{0, 1, 1, 2}) {
		t.Errorf("asked with epochs %v", got)
	}
}

func TestPauseCancelsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	bot := work.Selector{Key: "shop", User: "bot"}
	_, err := f.client.Pause(t.Context(), admin.Pause{Selector: bot, Cancel: true})
	wantError(t, err, "is paused, but no dispatcher answered")

	asked := make(chan work.Selector, 2)
	must(bus.AskCancel.Serve(f.Conn.Bus, func(cancel status.Cancel) (status.CancelProgress, bool) {
		asked <- cancel.Selector
		return status.CancelProgress{Epoch: 1, Cancelled: 42}, true
	}))
	must(f.client.Pause(t.Context(), admin.Pause{Selector: work.Selector{Model: "big"}}))
	if paused := must(f.client.Pause(t.Context(), admin.Pause{Selector: bot, Cancel: true})); paused.Cancelled != 42 || <-asked != bot {
		t.Errorf("got %+v, want the user's 42 jobs cancelled and no others", paused)
	}
	revoked := work.Selector{Key: "revoked"}
	if paused := must(f.client.Pause(t.Context(), admin.Pause{Selector: revoked, Cancel: true})); paused.Cancelled != 42 || <-asked != revoked {
		t.Errorf("got %+v, want the jobs of a key that is gone cancelled", paused)
	}
	must(f.client.Resume(t.Context(), bot))
	if pauses := must(f.client.Status(t.Context())).Pauses; !slices.Equal(pauses, []work.Selector{{Model: "big"}}) {
		t.Errorf("paused: %v", pauses)
	}
}

func TestUsageIsGroupedAndAddedExactly(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	now := time.Now()
	for i, call := range [][3]string{{"shop", "ann", "big"}, {"shop", "bob", "big"}, {"shop", "bob", "small"}, {"team", "ann", "big"}} {
		<-f.Spend.Write(spend.Entry{
			Kind: spend.Settle, Attempt: attempt.ID{Epoch: 1, N: uint64(i + 1)}, At: now,
			Owner: work.Owner{Key: call[0], User: call[1]}, Model: call[2], Amount: policy.Dollar / 10, Usage: work.Usage{Input: 5},
		})
	}
	for by, want := range map[string]string{
		"":           now.UTC().Format(time.DateOnly) + " 4 20 0.4",
		"model":      "big 3 15 0.3, small 1 5 0.1",
		"user":       "shop bob 2 10 0.2, shop ann 1 5 0.1, team ann 1 5 0.1",
		"Model, key": "shop big 2 10 0.2, shop small 1 5 0.1, team big 1 5 0.1",
	} {
		usage := must(f.client.Usage(t.Context(), []string{by}, "", ""))
		var rows []string
		for _, r := range usage.Rows {
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprintln(r.Day, r.Key, r.User, r.Model, r.Calls, r.InputTokens, r.CostUSD)), " "))
		}
		if got := strings.Join(rows, ", "); got != want || usage.Total.CostUSD != 0.4 {
			t.Errorf("by %q: got %s and a total of %v, want %s", by, got, usage.Total.CostUSD, want)
		}
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	for _, c := range []struct {
		request, body string
		status        int
		text          string
	}{
		{"POST /admin/v1/pause", ``, 400, "not the JSON object"},
		{"POST /admin/v1/pause", `{"tier": "big"}`, 400, "tier"},
		{"POST /admin/v1/pause", `{"model": "bigg"}`, 400, "no model named"},
		{"POST /admin/v1/pause", `{"user": "` + strings.Repeat("x", 70_000) + `"}`, 413, "limit"},
		{"POST /admin/v1/resume", `{"model": "big"}`, 400, "not paused"},
		{"POST /admin/v1/keys", `{"name": "shop"}`, 400, "already exists"},
		{"POST /admin/v1/keys", `{"name": "a", "daily_budget": -1}`, 400, "daily_budget"},
		{"POST /admin/v1/keys", `{"name": "a", "daily_budget": 1e-12}`, 400, "daily_budget"},
		{"POST /admin/v1/keys", `{"name": "a", "monthly_budget": "x"}`, 400, "monthly_budget has the wrong type"},
		{"PATCH /admin/v1/keys/a", `{"team": 7}`, 400, `"team has the wrong type`},
		{"DELETE /admin/v1/keys/shop", ``, 400, "policy file"},
		{"GET /admin/v1/usage?by=week", ``, 400, "day, key, user or model"},
		{"GET /admin/v1/usage?to=yesterday", ``, 400, "yesterday"},
		{"GET /admin/v1/usage?from=2026-02-02&to=2026-02-01", ``, 400, "is after"},
		{"POST /v1/chat/completions", `{}`, 404, "SLUICE_LISTEN"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if status, answer := f.do(t, method, path, c.body); status != c.status || !strings.Contains(answer, c.text) {
			t.Errorf("%s %.40s: got %d %s, want %d with %q", c.request, c.body, status, answer, c.status, c.text)
		}
	}
}

func TestClientFindsThePortOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	f := start(t, "sesame")
	port := f.url[strings.LastIndex(f.url, ":"):]
	status := func(address, token string) error {
		client, err := admin.NewClient(address, token)
		if err == nil {
			_, err = client.Status(t.Context())
		}
		return err
	}
	for _, address := range []string{port, "0.0.0.0" + port, "[::]" + port, "HTTP://127.0.0.1" + port + "/"} {
		if err := status(address, "sesame"); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
	wantError(t, status(port, ""), "needs the server's SLUICE_ADMIN_TOKEN")
	wantError(t, status(port, "wrong"), "token is wrong")
	wantError(t, status("off", ""), "admin port is off")
	wantError(t, status("nats://127.0.0.1"+port, ""), "neither host:port nor")

	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	wantError(t, status(other.URL, ""), "does not answer as Sluice's admin API does")
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	wantError(t, status(hangsUp.URL, ""), "nothing answers at "+hangsUp.URL)
}
