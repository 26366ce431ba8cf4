package api_test

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/simulator"
)

// aDollarACall is a model on which each of the simulator's answers costs $1, which is also the most that it can.
const aDollarACall = "{provider: sim, max_output: 10, price: {input: 0, output: 100000}"

var tenTokens = simulator.Config{Tokens: 10}

// awaitSpent waits until the first of a caller's budgets has settled at an amount.
func (c caller) awaitSpent(dollars string) {
	c.t.Helper()
	eventually(c.t, "$"+dollars+" is spent", func() bool { return c.get("/v1/quota").json("budgets.0.[spent_usd,held_usd]").Raw == "["+dollars+",0]" })
}

func TestBudgetHoldsOverTwoIngresses(t *testing.T) {
	g := start(t, "models: {m: "+aDollarACall+"}}\nbudget: {daily: 50}", tenTokens)
	ingresses := []caller{g.caller, g.join("ingress", "worker")}
	answers := atOnce(200, func(i int) answer { return ingresses[i%2].post(chat("m", "hi")) })
	equal(t, "calls at the provider", len(g.received()), 50)
	equal(t, "answered", countStatus(answers, http.StatusOK), 50)
	equal(t, "refused", countStatus(answers, http.StatusPaymentRequired), 150)
	g.awaitSpent("50")
	g.post(chat("m", "hi")).wantError(apierror.BudgetExceeded, "resets")

	id := g.submit(chat("m", "tomorrow"))
	g.awaitJobs(1)
	equal(t, "an async job waits for the reset", g.job(id).json("status").Str, "queued")
}

func TestUserAndKeyBudgets(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+`}}
tiers: {standard: {daily_budget: 2}}
keys: [{name: shop, key: shop-secret, names_users: true, daily_budget: 3}, {name: app, key: app-secret}]`, tenTokens)
	ann, bob := g.key("shop-secret").user("ann"), g.key("shop-secret").user("bob")

	ann.post(chat("m", "hi")).want(http.StatusOK)
	ann.post(chat("m", "hi", streamed)).want(http.StatusOK)
	ann.post(chat("m", "hi")).wantError(apierror.BudgetExceeded, "user")
	ann.awaitSpent("2")
	equal(t, "quota", ann.get("/v1/quota").json("budgets.#.[scope,limit_usd,remaining_usd]").Raw, `[["user",2,0],["key",3,1]]`)

	bob.post(chat("m", "hi", `"n":2`)).wantError(apierror.BudgetExceeded, "key")
	bob.post(chat("m", "hi")).want(http.StatusOK)
	bob.post(chat("m", "hi")).wantError(apierror.BudgetExceeded, "key")
	g.key("app-secret").post(chat("m", "hi")).want(http.StatusOK)
}

func TestRefusedCallsAreFreeAndCancelledOnesAreNot(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+"}}\nbudget: {daily: 50}", tenTokens)
	g.provider.SetFaults(simulator.Fault{Kind: simulator.ContentFilter, Times: 1}, simulator.Fault{Kind: simulator.Stall, After: 3})
	g.post(chat("m", "hi")).want(http.StatusBadRequest)
	g.awaitSpent("0")

	leaver, hangUp := g.leaving()
	live := leaver.begin(chat("m", "hi", streamed)).readUntil("word3")
	hangUp()
	live.finish()
	eventually(t, "the cancelled call is charged", func() bool { return g.get("/v1/quota").json("budgets.0.spent_usd").Num > 0 })
}

func TestCheapestModelGoesFirstNearTheBudget(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+", fallback: [cheap]}, cheap: {provider: sim, max_output: 10, price: 1}}\n"+
		"budget: {daily: 4, degrade_at: 0.5}", tenTokens)
	answeredBy := func() string { return g.post(chat("m", "hi")).want(http.StatusOK).header.Get("Sluice-Model") }
	equal(t, "at first", answeredBy()+answeredBy(), "mm")
	g.awaitSpent("2")
	equal(t, "from half the budget", answeredBy(), "cheap")
}

func TestTierCapsOutput(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {open: {max_tokens: 5}}", simulator.Config{})
	for ask, want := range map[string]int64{`"seed":1`: 5, `"max_tokens":1000`: 5, `"max_completion_tokens":1000`: 5, `"max_tokens":3`: 3} {
		equal(t, "output for "+ask, g.post(chat("m", "hi", ask)).json("usage.completion_tokens").Int(), want)
	}
	for _, call := range g.received() {
		equal(t, "caps in a body", len(gjson.GetBytes(call.Body, "[max_tokens,max_completion_tokens]").Array()), 1)
	}
}
