package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// awkward would make an element if it were taken for markup, run in a spreadsheet, and break an address.
const awkward = `=<img class=planted src=x>/?#&"é`

func (b *tab) evaluate(expression string) string {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](expression)))
}

// confirm fills in the open dialog's fields, by their names, and submits it.
func (b *tab) confirm(fields map[string]string) {
	b.t.Helper()
	for name, value := range fields {
		b.evaluate(fmt.Sprintf(`document.querySelector('dialog[open] [name=%s]').value = %q`, name, value))
	}
	b.click("dialog[open] #go:enabled")
}

// awaitClean waits for the page to fit a small phone, with no name taken for markup.
func (b *tab) awaitClean() {
	b.t.Helper()
	b.await(`document.documentElement.scrollWidth <= 320 && !document.querySelector('.planted')`)
}

// The steps share one browser, which is slow to start, and each goes on from the one before.
func TestTeamsKeysAndUsageOnAPhone(t *testing.T) {
	t.Parallel()
	b, f := openTab(t), start(t, "")
	b.run(chromedp.EmulateViewport(320, 640), chromedp.Navigate(f.url+"/#teams"))
	createTeam(b)
	first := createKey(b, f)
	for i, key := range []string{awkward, "shop"} {
		<-f.Spend.Write(spend.Entry{
			Kind: spend.Settle, Attempt: attempt.ID{Epoch: 1, N: uint64(i + 1)}, At: time.Now(), Amount: 3 * policy.Dollar,
			Owner: work.Owner{Key: key, User: "ann"}, Team: f.Control.State().Policy.TeamOf(key), Model: "big", Provider: "main",
			Usage: work.Usage{Estimated: key == "shop"},
		})
	}
	readUsage(b)
	editAndRotateKey(b, f, first)
	emptyAndRemoveTeam(b, f)
	revokeKey(b, f)
}

func createTeam(b *tab) {
	b.awaitText("#teams-list", "no teams yet")
	b.click("#teams-page [data-action=create]")
	b.confirm(map[string]string{"name": awkward, "monthly_budget": "0"})
	b.awaitText("#confirm-error", "A budget of 0")
	b.confirm(map[string]string{"monthly_budget": "40"})
	b.awaitText("#teams-list", "of $40.00")
	b.awaitText("#teams-list", awkward)
	b.awaitClean()
}

func createKey(b *tab, f fixture) (secret string) {
	b.click(`#pages [href="#keys"]`)
	b.awaitText("#keys-list", "Set in the policy file")
	b.await(`!document.querySelector('#keys-list button')`)
	b.click("#keys-page [data-action=create]")
	b.confirm(map[string]string{"name": "shop"})
	b.awaitText("#confirm-error", "already exists")
	b.confirm(map[string]string{"name": awkward, "team": awkward, "daily_budget": "0.07", "models": "big, small", "expires": "2999-06-30"})
	b.await(`document.activeElement.textContent === 'Copy'`)
	b.awaitText("#keys-list", "until 2999-06-30")
	b.awaitClean()

	secret = b.evaluate(`document.querySelector('#secrets code').textContent`)
	if key := f.Control.State().Authenticate(secret); key == nil || key.Team != awkward || key.DailyBudget != 7*policy.Dollar/100 || len(key.Models) != 2 {
		b.t.Fatalf("the secret is that of %+v", key)
	}
	b.click("#secrets button:last-child")
	b.await(fmt.Sprintf(`!document.body.textContent.includes(%q)`, secret))
	return secret
}

func readUsage(b *tab) {
	b.click(`#pages [href="#usage"]`)
	b.awaitText("#usage-figures", "~$6.00")
	b.awaitText("#usage-legend", awkward)
	b.await(`!!document.querySelector('#usage-chart canvas')`)
	b.awaitClean()

	b.click("#usage-rows a")
	b.awaitText("#usage-rows", "ann")
	b.awaitText("#usage-figures", "$3.00")
	// The file is caught on its way to the disk.
	b.await(`!!(URL.createObjectURL = (file) => { file.text().then((text) => window.csv = text); return 'blob:none' })`)
	b.await(`!!(HTMLAnchorElement.prototype.click = function () { if (!this.download) HTMLElement.prototype.click.call(this) })`)
	b.click("#usage-csv")
	b.await(fmt.Sprintf(`!!window.csv?.startsWith('key,user,calls,') && csv.includes(%q)`, `"'=<img class=planted src=x>/?#&""é",ann,1,0,0,0,3,`))

	b.evaluate(`location.hash = 'usage?from=2020-02-01&to=2020-01-01'`)
	b.awaitText("#page-error", "give the earlier day first")
	b.await(`!document.querySelector('#usage-rows').checkVisibility()`)
	b.evaluate(`location.hash = 'usage?from=2020-01-01&to=2020-02-01'`)
	b.awaitText("#usage-rows", "Nothing was used")
}

func editAndRotateKey(b *tab, f fixture, first string) {
	b.click(`#pages [href="#keys"]`)
	b.awaitText("#keys-list", "~$3.00 of $20.00")
	b.click("#keys-list [data-action=edit]")
	// Another operator's change, made while the dialog is open, must outlive it.
	must(f.Control.UpdateKey(b.t.Context(), awkward, func(key *policy.Key) { key.MaxQueued = 7 }))
	b.confirm(map[string]string{"daily_budget": "", "rate": "2", "url": "http://127.0.0.1:1/done", "secret": "whsec_" + strings.Repeat("a", 32)})
	b.awaitText("#outcome", "Saved")
	if key := f.Control.State().Policy.Keys[awkward]; key.DailyBudget != 0 || key.Rate != 2 || key.MaxQueued != 7 || key.Webhook == nil {
		b.t.Errorf("after the edit: %+v", key)
	}

	b.click("#keys-list [data-action=rotate]")
	b.confirm(map[string]string{"overlap": "1h"})
	b.awaitText("#secrets", "The old one works until")
	second, state := b.evaluate(`document.querySelector('#secrets code').textContent`), f.Control.State()
	if second == first || state.Authenticate(first) == nil || state.Authenticate(second) == nil {
		b.t.Error("the old secret and a new one should both work")
	}
}

func emptyAndRemoveTeam(b *tab, f fixture) {
	b.click(`#pages [href="#teams"]`)
	b.awaitText("#teams-list", "$3.00 of $40.00")
	b.click("#teams-list [data-action=move]")
	b.confirm(map[string]string{"team": ""})
	b.awaitText("#teams-list", "No keys yet")
	b.click("#teams-list [data-action=remove]")
	b.confirm(nil)
	b.awaitText("#outcome", "Removed team")
	if teams := f.Control.Teams(); len(teams) > 0 {
		b.t.Errorf("teams: %v", teams)
	}
}

func revokeKey(b *tab, f fixture) {
	b.click(`#pages [href="#keys"]`)
	b.click("#keys-list [data-action=revoke]")
	b.confirm(nil)
	b.awaitText("#outcome", "Revoked key")
	b.await(`!document.querySelector('#secrets code')`)
	if key := f.Control.State().Policy.Keys[awkward]; key != nil {
		b.t.Errorf("still there: %+v", key)
	}
}
