package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

const teamPolicy = "models: {m: " + aDollarACall + `}}
teams: {web: {monthly_budget: 12}, lab: {}}
tiers: {standard: {rate: 1000, monthly_budget: 9}}
budget: {daily: 100, monthly: 1000}
keys:
  - {name: shop, key: shop-secret, names_users: true, team: web}
  - {name: app, key: app-secret, team: web, daily_budget: 50}
  - {name: other, key: other-secret}`

func (g *gateway) adjust(body string) answer {
	return g.admin().do(http.MethodPost, "/admin/v1/spend/adjust", body)
}

// awaitBudgets waits until a caller's budgets, each as [scope, period, spent], are as wanted.
func (c caller) awaitBudgets(want string) {
	c.t.Helper()
	eventually(c.t, "the budgets are "+want, func() bool {
		return strings.ReplaceAll(c.get("/v1/quota").json("budgets.#.[scope,period,spent_usd]").Raw, `"`, "") == want
	})
}

func TestATeamsMonthlyBudgetHoldsOverItsKeys(t *testing.T) {
	t.Parallel()
	g := start(t, teamPolicy, tenTokens)
	ann, app := g.key("shop-secret").user("ann"), g.join("ingress", "worker").key("app-secret")
	answers := atOnce(40, func(i int) answer { return []caller{ann, app}[i%2].post(chat("m", "hi")) })
	equal(t, "answered", countStatus(answers, http.StatusOK), 12)
	equal(t, "calls at the provider", len(g.received()), 12)
	bob := g.key("shop-secret").user("bob")
	bob.post(chat("m", "hi")).wantError(apierror.BudgetExceeded, `monthly budget of team "web"`, "-01T00:00:00Z")
	equal(t, "what binds", bob.get("/v1/quota").json("budgets.#(binding==true)#.[scope,team,period,remaining_usd]").Raw, `[["team","web","monthly",0]]`)
	g.key("other-secret").post(chat("m", "hi")).want(http.StatusOK)
	eventually(t, "the gauge and the status show it", func() bool {
		return strings.Contains(g.admin().get("/metrics").body, `sluice_monthly_budget_used_ratio{key="web",scope="team"} 1`) &&
			g.admin().get("/admin/v1/status").json("spend.month.teams.0.[team,spent_usd,budget_usd]").Raw == `["web",12,12]`
	})

	// What the key spent stays behind when it moves.
	g.first.Control.SetPolicy(g.policy(strings.Replace(teamPolicy, "true, team: web", "true, team: lab", 1)))
	bob.post(chat("m", "hi")).want(http.StatusOK)
	report := g.admin().get("/admin/v1/usage?by=team,provider,month")
	equal(t, "usage", report.json("rows.#.[team,provider,cost_usd]").Raw, `[["web","sim",12],["sim",1],["lab","sim",1]]`)
	equal(t, "month", report.json("rows.0.month").Str+"-01", report.json("from").Str)
	equal(t, "filtered", g.admin().get("/admin/v1/usage?by=user&team=lab&key=shop").json("rows.#.[user,calls]").Raw, `[["bob",1]]`)
	g.admin().get("/admin/v1/usage?team=wep").wantError(apierror.InvalidRequest, "team", "wep")
}

func TestAnAdjustmentMovesEveryBudgetOnce(t *testing.T) {
	t.Parallel()
	g := start(t, teamPolicy, tenTokens)
	ann, app := g.key("shop-secret").user("ann"), g.key("app-secret")
	const charge = `{"id": "one", "key": "shop", "user": "ann", "amount_usd": 8.5, "reason": "searches"}`
	equal(t, "booked", countStatus(atOnce(8, func(int) answer { return g.adjust(charge) }), http.StatusOK), 8)
	equal(t, "repeated", g.adjust(charge).json("repeated").Bool(), true)
	ann.awaitBudgets("[[user,monthly,8.5],[team,monthly,8.5],[system,daily,8.5],[system,monthly,8.5]]")
	ann.post(chat("m", "hi")).wantError(apierror.BudgetExceeded, "user's monthly")

	parked := ann.submit(chat("m", "hi"))
	g.awaitJobs(1)
	g.adjust(`{"key": "shop", "user": "ann", "amount_usd": -0.5, "reason": "refund"}`).want(http.StatusOK)
	ann.await(parked, work.Succeeded)

	g.adjust(`{"key": "app", "amount_usd": 2, "reason": "invoice", "month_only": true}`).want(http.StatusOK)
	g.adjust(`{"amount_usd": 30, "reason": "invoice"}`).want(http.StatusOK)
	app.awaitBudgets("[[user,monthly,2],[key,daily,0],[team,monthly,11],[system,daily,39],[system,monthly,41]]")
	g.adjust(`{"key": "app", "amount_usd": -2, "reason": "undone"}`).want(http.StatusOK)
	eventually(t, "no day goes below zero", func() bool { return app.get("/v1/quota").json("budgets.#.spent_usd").Raw == "[0,0,9,37,39]" })

	eventually(t, "the hours have only the call", func() bool {
		spend := g.admin().get("/admin/v1/status").json("spend")
		return spend.Get("system.spent_usd").Num == 37 && spend.Get("hours_usd.#(!=0)#").Raw == "[1]"
	})
	report := g.admin().get("/admin/v1/usage")
	equal(t, "usage", report.json("total.[calls,cost_usd,adjusted_usd]").Raw, "[1,39,38]")
	equal(t, "reasons", report.json("adjustments.#.reason").Raw, `["searches","refund","invoice","invoice","undone"]`)
	for body, field := range map[string]string{
		`{"id": "one", "amount_usd": 1, "reason": "r"}`:                 "id",
		`{"amount_usd": 0, "reason": "r"}`:                              "amount_usd",
		`{"amount_usd": "1", "reason": "r"}`:                            "amount_usd",
		`{"amount_usd": 1e-12, "reason": "r"}`:                          "amount_usd",
		`{"amount_usd": -1e30, "reason": "r"}`:                          "amount_usd",
		`{"amount_usd": -40, "reason": "r"}`:                            "amount_usd",
		`{"amount_usd": 1, "reason": " "}`:                              "reason",
		`{"amount_usd": 1, "reason": "r", "key": "shpo"}`:               "key",
		`{"amount_usd": 1, "reason": "r", "user": "ann"}`:               "user",
		`{"amount_usd": 1, "reason": "r", "key": "app", "user": "ann"}`: "user",
	} {
		g.adjust(body).wantError(apierror.InvalidRequest, field)
	}
}

func TestCallersSeeOnlyTheirOwnUsage(t *testing.T) {
	t.Parallel()
	g := start(t, teamPolicy, tenTokens)
	shop, app := g.key("shop-secret"), g.key("app-secret")
	for _, c := range []caller{shop.user("ann"), shop.user("ann"), shop.user("bob"), app} {
		c.post(chat("m", "hi")).want(http.StatusOK)
	}
	const path, rows = "/v1/usage?by=user,model", "rows.#.[key,user,model,cost_usd]"
	equal(t, "a user", shop.user("bob").get(path).json(rows).Raw, `[["shop","bob","m",1]]`)
	equal(t, "a key", shop.get(path).json(rows).Raw, `[["shop","ann","m",2],["shop","bob","m",1]]`)
	equal(t, "a key that names others in vain", app.user("ann").get(path+"&key=shop&team=web&user=ann").json(rows).Raw, `[["app","app","m",1]]`)
	equal(t, "a key with no usage", g.key("other-secret").get(path).json("rows").Raw, "[]")
	equal(t, "over NATS", g.send("usage", `{"by": "user,model", "user": "ann"}`, "x-api-key", "shop-secret").next().json(rows).Raw, `[["shop","ann","m",2]]`)
	g.get(path).wantError(apierror.InvalidAPIKey)
	for query, field := range map[string]string{"from=2026-02-30": "from", "to=today": "to:", "from=2026-02&to=2026-01": "from", "by=week": "by:"} {
		app.get("/v1/usage?"+query).wantError(apierror.InvalidRequest, field)
	}
}

func TestWithoutKeysUsageIsTheNamedUsers(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: "+aDollarACall+"}}\nbudget: {monthly: 5}", tenTokens)
	g.user("ann").post(chat("m", "hi")).want(http.StatusOK)
	equal(t, "ann", g.user("ann").get("/v1/usage").json("total.calls").Int(), 1)
	equal(t, "anonymous", g.get("/v1/usage").json("total.calls").Int(), 0)
}

func TestOneKeyCannotUseUpTheTimeForUsage(t *testing.T) {
	t.Parallel()
	g := start(t, teamPolicy, tenTokens)
	for asked := 0; ; asked++ {
		a := g.key("app-secret").get("/v1/usage")
		if a.json("error").Exists() {
			a.wantError(apierror.RateLimitExceeded).wantHeaders("Retry-After")
			break
		}
		if asked > 2000 {
			t.Fatal("a key may ask for its usage without limit")
		}
	}
	g.key("other-secret").get("/v1/usage").want(http.StatusOK)
}
