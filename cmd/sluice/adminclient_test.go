package main

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/broker"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// An operator runs the admin commands against a whole Sluice.
type operator struct {
	t    *testing.T
	node *node.Node
}

func (o operator) try(line string) (string, error) {
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(statusCommand(), usageCommand(), keysCommand(), teamsCommand(), pauseCommand(), resumeCommand())
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(o.t.Output())
	root.SetArgs(append(strings.Fields(line), "--admin", o.node.AdminURL))
	err := root.ExecuteContext(o.t.Context())
	return out.String(), err
}

// see runs a command until its output matches, and returns the match.
func (o operator) see(line, pattern string) string {
	o.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; broker.Sleep(o.t.Context(), 100*time.Millisecond) {
		out, err := o.try(line)
		if match := regexp.MustCompile(pattern).FindString(out); match != "" {
			return match
		}
		if err != nil || time.Now().After(deadline) {
			o.t.Fatalf("sluice %s: %v, and no %q in:\n%s", line, err, pattern, out)
		}
	}
}

func (o operator) wantCall(key, user, prefer string, want int) {
	o.t.Helper()
	body := strings.NewReader(`{"model": "m", "messages": [{"role": "user", "content": "hi"}]}`)
	request, _ := http.NewRequestWithContext(o.t.Context(), http.MethodPost, o.node.APIURL+"/v1/chat/completions", body)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "X-User-Id": {user}, "Prefer": {prefer}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		o.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		o.t.Fatalf("a call by %s got %d, want %d", user, response.StatusCode, want)
	}
}

func TestAnOperatorFindsAndEndsAFlood(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{InputTokens: 400, Tokens: 100})
	o := operator{t, nodetest.Start(t, nodetest.Policy(t, `
providers: {main: {url: "${PROVIDER}"}}
models: {m: {provider: main, price: 1000, max_output: 100}}
`, provider))}

	key := strings.TrimSpace(o.see("keys create shop --tier vip --names-users --daily-budget 20", `^\S+\n$`))
	o.see("keys list", `shop +created \S+ +vip +yes .* \$20.00`)
	o.see("pause model m", "Paused model “m”")
	for range 30 {
		o.wantCall(key, "bot", "respond-async", http.StatusAccepted)
	}
	o.see("status", `(?s)30 jobs wait for model “m”, which is paused.*Paused: model “m”.*30 paused.*shop +bot`)
	o.see("pause user bot --key shop --cancel --json", `"cancelled": 30`)
	o.see("resume model m", "Resumed")

	o.wantCall(key, "ann", "", http.StatusOK)
	o.see("usage --by user --by model --csv", `^key,user,model,calls,.*\nshop,ann,m,1,400,0,100,0.5,false,0,0,0\n$`)
	o.see("status", `(?s)Nobody is flooding.*\$0.50 spent today`)
	o.see("keys revoke shop", "Revoked")
	o.wantCall(key, "ann", "", http.StatusUnauthorized)

	for line, want := range map[string]string{
		"pause m":                  "model NAME, key NAME",
		"pause model m --key k":    "only with user",
		"resume tier free":         "say what to resume",
		"keys create":              "give one name",
		"usage --by day,fortnight": "fortnight",
	} {
		if _, err := o.try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("sluice %s: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestAnOperatorChangesAKey(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{Tokens: 3})
	o := operator{t, nodetest.Start(t, nodetest.Policy(t, `
providers: {main: {url: "${PROVIDER}"}}
models: {m: {provider: main, price: 1, max_output: 100}}
teams: {web: {}}
`, provider))}

	first := strings.TrimSpace(o.see("keys create shop --team web --names-users --daily-budget 20 --expires 2999-06-30", `^\S+\n$`))
	o.see("keys update shop --monthly-budget $200 --names-users=false", `standard +no .* \$20.00 +\$200\S* +web +all +2999-06-30T23:59:59Z +active`)
	o.see("keys update shop --clear team,daily-budget --expires never", `- +\$200\S* +- +all +- +active`)
	second := strings.TrimSpace(o.see("keys rotate shop --overlap 1d", `^\S+\n$`))
	o.wantCall(first, "", "", http.StatusOK)
	o.see("keys list", "old secret until")
	third := strings.TrimSpace(o.see("keys rotate shop", `^\S+\n$`))
	o.wantCall(first, "", "", http.StatusUnauthorized)
	o.wantCall(second, "", "", http.StatusUnauthorized)

	for line, want := range map[string]string{
		"keys update shop":                         "no setting",
		"keys update shop --daily-budget 0":        "daily_budget of 0",
		"keys update shop --monthly-budget NaN":    "--monthly-budget",
		"keys update shop --team web --clear team": "both",
		"keys update shop --clear teem":            `"teem" is not a setting`,
	} {
		if _, err := o.try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("sluice %s: got %v, want an error with %q", line, err, want)
		}
	}

	o.see("pause key shop", "Paused")
	o.wantCall(third, "", "respond-async", http.StatusAccepted)
	o.see("status", "1 paused")
	o.see("keys revoke shop", "1 job queued, now cancelled")
	o.see("status", "0 waiting")
	o.see("pause key shop --cancel --json", `"cancelled": \d`)
}

func TestACreatedTeamsBudgetHoldsItsKeys(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{Tokens: 100})
	o := operator{t, nodetest.Start(t, nodetest.Policy(t, `
providers: {main: {url: "${PROVIDER}"}}
models: {m: {provider: main, price: {input: 0, output: 10000}, max_output: 100}}
`, provider))}

	o.see("teams create web --daily-budget 1.50", `web +created +\$1.50 +- +-`)
	first := strings.TrimSpace(o.see("keys create shop --team web", `^\S+\n$`))
	second := strings.TrimSpace(o.see("keys create blog --team web", `^\S+\n$`))
	o.wantCall(first, "", "", http.StatusOK)
	o.wantCall(second, "", "", http.StatusPaymentRequired)
	o.see("teams update web --monthly-budget 5 --clear daily-budget", `web +created +- +\$5.00 +blog,shop`)

	for line, want := range map[string]string{
		"teams update web":                                       "no setting",
		"teams update web --daily-budget 0":                      "daily_budget of 0",
		"teams update web --daily-budget 1 --clear daily-budget": "both",
		"teams update web --clear budget":                        `"budget" is not a setting`,
		"teams remove web":                                       "still in team",
	} {
		if _, err := o.try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("sluice %s: got %v, want an error with %q", line, err, want)
		}
	}
	o.see("keys revoke shop", "Revoked")
	o.see("keys update blog --clear team", "blog")
	o.see("teams remove web", "Removed")
	o.see("usage --by team", `web +1 .*\$1.00`)
}
