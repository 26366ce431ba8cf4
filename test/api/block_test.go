package api_test

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestBlockRefusesCallsAndEmptiesTheQueue(t *testing.T) {
	t.Parallel()
	for _, target := range []string{`"model":"any"`, `"model":"*"`, `"key":"shop"`, `"key":"shop","user":"bot"`} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			g := start(t, `
models: {"*": {provider: sim, concurrency: 1}, other: {provider: sim}}
keys: [{name: shop, key: shop-secret, names_users: true}, {name: app, key: app-secret}]`, simulator.Config{})
			app, bot := g.key("app-secret"), g.key("shop-secret").user("bot")
			operate := func(verb, more string) answer {
				return g.admin().do(http.MethodPost, "/admin/v1/"+verb, "{"+target+more+"}").want(http.StatusOK)
			}
			g.block(app)
			id := bot.submit(chat("any", "unwanted"))
			bot.submit(chat("any", "unwanted"))
			equal(t, "answer", operate("pause", `,"block":true`).json("[cancelled,blocked]").Raw, "[2,true]")
			bot.await(id, work.Cancelled)

			bot.post(chat("any", "hi")).wantError(apierror.Blocked, "An operator has blocked")
			bot.async().post(chat("any", "hi")).wantError(apierror.Blocked)
			g.send("chat.completions", chat("any", "hi"), "Authorization", "Bearer shop-secret", "X-User-Id", "bot").next().wantError(apierror.Blocked)
			app.post(chat("other", "bystander")).want(http.StatusOK)

			equal(t, "blocked after a plain pause", operate("pause", "").json("blocked").Bool(), true)
			g.join("ingress").key("shop-secret").user("bot").post(chat("any", "hi")).wantError(apierror.Blocked)

			g.release()
			operate("resume", "")
			bot.post(chat("any", "back")).want(http.StatusOK)
			g.wantPrompts(hold, "bystander", "back")
		})
	}
}

func TestWhatCannotBeBlockedOrResumed(t *testing.T) {
	t.Parallel()
	g := start(t, `models: {"*": {provider: sim}}`, simulator.Config{})
	operate := func(verb, body string) answer { return g.admin().do(http.MethodPost, "/admin/v1/"+verb, body) }
	operate("pause", `{"provider":"sim","block":true}`).wantError(apierror.InvalidRequest, "cannot be blocked")
	operate("pause", `{"model":"*"}`).want(http.StatusOK)
	operate("resume", `{"model":"any"}`).wantError(apierror.InvalidRequest, "as part of model “*”")
}
