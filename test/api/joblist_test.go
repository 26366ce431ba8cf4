package api_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
)

const listedKeys = `
tiers: {vip: {rate: 1000}}
keys:
  - {name: shop, key: shop-key, tier: vip, names_users: true}
  - {name: plain, key: plain-key, tier: vip}
`

// listed returns one field of each job on a page.
func (c caller) listed(query, field string) string {
	c.t.Helper()
	var values []string
	for _, job := range c.get("/v1/jobs?" + query).want(http.StatusOK).json("data").Array() {
		values = append(values, job.Get(field).Str)
	}
	return strings.Join(values, " ")
}

func TestAServiceListsAndWaitsOverAllItsUsers(t *testing.T) {
	t.Parallel()
	g := start(t, "models: {m: {provider: sim, concurrency: 1}}"+listedKeys, simulator.Config{})
	shop, plain := g.join("ingress").key("shop-key"), g.key("plain-key")
	g.block(shop.user("ann"))
	bobs, namesakes := shop.user("bob").submit(chat("m", "b")), shop.user("shop").submit(chat("m", "c"))
	plains := plain.submit(chat("m", "d"))

	equal(t, "users", shop.listed("status=queued&users=all", "user"), "ann bob shop")
	equal(t, "statuses", shop.listed("status=queued&users=all", "status"), "running queued queued")
	equal(t, "bob's", shop.listed("status=queued&user=bob", "id"), bobs)
	equal(t, "what bob's waits for", shop.listed("status=queued&user=bob", "waiting_for"), "pace")
	equal(t, "another key's", plain.listed("status=queued&users=all", "id"), plains)
	first := shop.get("/v1/jobs?status=queued&users=all&limit=2")
	equal(t, "has_more", first.json("has_more").Bool(), true)
	equal(t, "the second page", shop.listed("status=queued&users=all&after="+first.json("next").Str, "id"), namesakes)

	equal(t, "finished within a short wait", shop.listed("users=all&wait=50ms", "id"), "")
	waiting := later(func() answer { return shop.get(fmt.Sprint("/v1/jobs?users=all&wait=", testTimeout)) })
	shop.user("bob").cancel(bobs).want(http.StatusOK)
	page := waiting()
	equal(t, "the job waited for", page.json("data.#.id").Raw, `["`+bobs+`"]`)
	g.release()
	shop.user("shop").await(namesakes, work.Succeeded)
	plain.await(plains, work.Succeeded)
	equal(t, "finished since", shop.listed("users=all&after="+page.json("next").Str, "user"), "ann shop")
	equal(t, "another key's", plain.listed("users=all", "id"), plains)
	equal(t, "still queued", shop.listed("status=queued&users=all", "id"), "")

	shop.user("bob").do(http.MethodDelete, "/v1/jobs/"+bobs+"/result", "").want(http.StatusOK)
	equal(t, "after a deletion", shop.listed("users=all", "user"), "ann shop")
	equal(t, "entries left", g.stream("FINISHED").Msgs, 5) // two for each of shop's, and one for plain's
}

func TestFollowMissesNoJobAcrossItsOwnRestarts(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+listedKeys, simulator.Config{})
	g.addNode("worker", "ingress")
	sluice := client.New(g.nc, client.WithKey("shop-key"))
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	const jobs = 120
	submitted := later(func() []answer {
		return atOnce(jobs, func(i int) answer {
			return g.key("shop-key").user(fmt.Sprint("user", i%7)).async().post(chat("m", "hello"))
		})
	})
	seen, listing := map[string]int{}, client.Listing{AllUsers: true, Limit: 9}
	for len(seen) < jobs {
		pages := 0
		for page, err := range sluice.Follow(ctx, listing) {
			check(err)
			for _, job := range page.Jobs {
				seen[job.ID]++
			}
			listing.After, pages = page.Next, pages+1
			if pages == 3 || len(seen) == jobs {
				break
			}
		}
	}
	for _, accepted := range submitted() {
		equal(t, "times that a job was seen", seen[accepted.json("id").Str], 1)
	}
	equal(t, "jobs still queued", len(must(sluice.ListQueued(ctx, client.Listing{AllUsers: true})).Jobs), 0)
}

func TestABadListingIsRefused(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	for query, want := range map[string]string{
		"users=all": "no keys", "users=ann": "users must be all", "status=failed": "finished or queued",
		"wait=soon": "duration", "status=queued&wait=1s": "wait is for finished jobs",
	} {
		g.get("/v1/jobs?"+query).wantError(apierror.InvalidRequest, want)
	}
}
