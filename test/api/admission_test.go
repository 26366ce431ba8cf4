package api_test

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

// noRefill is a rate at which no admission token comes back during a test.
const noRefill = "rate: 0.001"

func TestKeysUsersAndTiers(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+`
keys:
  - {name: app, key: app-secret, tier: pro}
  - {name: shop, key: shop-secret, tier: vip, names_users: true}`, simulator.Config{})
	app, shop := g.with("X-Api-Key", "app-secret"), g.key("shop-secret")

	g.post(chat("m", "hi")).wantError(apierror.InvalidAPIKey, "No API key")
	g.key("wrong").get("/v1/models").wantError(apierror.InvalidAPIKey, "unknown")
	app.key("someone-elses").post(chat("m", "hi")).want(http.StatusOK)
	sent := g.received()[0].Header
	equal(t, "keys at the provider", sent.Get("Authorization")+sent.Get("X-Api-Key"), "Bearer provider-secret")

	for want, c := range map[string]caller{
		`["app","app","pro"]`:        app.user("ann").with("X-User-Tier", "vip"),
		`["shop","anonymous","vip"]`: shop,
		`["shop","ann","pro"]`:       shop.user("ann").with("X-User-Tier", "pro"),
		`["shop","bob","free"]`:      shop.user("bob").with("X-User-Tier", "platinum"),
	} {
		equal(t, "caller", c.get("/v1/quota").json("[key,user,tier]").Raw, want)
	}
}

func TestAnyTextIsAUserID(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {open: {burst: 1, "+noRefill+"}}", simulator.Config{})
	long := strings.Repeat("ยาว", 5000)
	for _, id := range []string{"a.b", "a_b", "A.B", "*", ">", "a b", "x\r\nPUB y 0\r\n", "\x00", "../..", "a&b=c#d", "👩‍👩‍👧", long + "1", long + "2"} {
		body := chat("m", "hi", `"user":`+string(must(json.Marshal(id))))
		location := g.async().post(body).want(http.StatusAccepted).header.Get("Location")
		equal(t, "status", g.get(location+"&wait=1m").json("status").Str, "succeeded")
		g.post(body).wantError(apierror.RateLimitExceeded)
	}
	g.user("\xff\xfe").post(chat("m", "hi")).want(http.StatusOK)
	g.user("\xff\xfd").post(chat("m", "hi", `"user":"a.b"`)).want(http.StatusOK) // the header comes first
}

func TestOneBucketOverThreeIngresses(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {free: {"+noRefill+"}}", simulator.Config{})
	ingresses := []caller{g.caller, g.join("ingress"), g.join("ingress")}
	flood := func() []answer {
		return atOnce(90, func(i int) answer {
			return ingresses[i%3].user("ann").with("X-User-Tier", "free").post(chat("m", "hi"))
		})
	}
	answers := flood()
	equal(t, "admitted", countStatus(answers, http.StatusOK), 10)
	equal(t, "refused", countStatus(answers, http.StatusTooManyRequests), 80)
	equal(t, "calls at the provider", len(g.received()), 10)

	g.awaitJobs(0)
	jobs := g.stream("JOBS").LastSeq
	traffic := must(g.nc.SubscribeSync(bus.Prefix + "bucket.>"))
	reads := must(g.nc.SubscribeSync("$JS.API.STREAM.MSG.GET.SLUICE_BUCKETS"))
	check(g.nc.Flush())
	equal(t, "refused once empty", countStatus(flood(), http.StatusTooManyRequests), 90)
	equal(t, "job writes for the flood", g.stream("JOBS").LastSeq, jobs)
	equal(t, "bucket writes and reads for the flood", must(traffic.QueuedMsgs())+must(reads.QueuedMsgs()), 0) //nolint:staticcheck // Pending returns bytes too

	g.send("chat.completions", chat("m", "hi"), "X-User-Id", "ann", "X-User-Tier", "free").next().wantError(apierror.RateLimitExceeded)
	g.user("bob").with("X-User-Tier", "free").post(chat("m", "hi")).want(http.StatusOK)
}

func TestRateLimitHeadersAndQuota(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {open: {burst: 2, "+noRefill+"}}", simulator.Config{})
	for _, left := range []int64{2, 1} {
		equal(t, "tokens in the quota", g.get("/v1/quota").json("buckets.0.remaining").Int(), left)
		a := g.post(chat("m", "hi")).want(http.StatusOK)
		equal(t, "policy", a.header.Get("RateLimit-Policy"), `"user";q=2;w=2000`)
		level, _, _ := strings.Cut(a.header.Get("RateLimit"), ";t=")
		equal(t, "level", level, `"user";r=`+strconv.FormatInt(left-1, 10))
	}
	refused := g.post(chat("m", "hi")).wantError(apierror.RateLimitExceeded, "This user").wantHeaders("RateLimit", "RateLimit-Policy")
	if wait := must(strconv.Atoi(refused.header.Get("Retry-After"))); wait < 500 || wait > 1000 {
		t.Errorf("Retry-After is %d for a token that takes 1000 s", wait)
	}
	equal(t, "X-Should-Retry", refused.header.Get("X-Should-Retry"), "false")
}

func TestTierWaitsForAnAdmissionToken(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"tiers: {open: {burst: 1, rate: 10, wait: 1m}, brief: {burst: 1, wait: 1s, "+noRefill+"}}", simulator.Config{})
	began := time.Now()
	equal(t, "answered", countStatus(atOnce(6, func(int) answer { return g.post(chat("m", "hi")) }), http.StatusOK), 6)
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("five tokens at 10 a second came in %s", took)
	}
	brief := g.with("X-User-Tier", "brief")
	brief.post(chat("m", "hi")).want(http.StatusOK)
	brief.post(chat("m", "hi")).wantError(apierror.RateLimitExceeded)
}

func TestKeyBucketBoundsRotatingUsers(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+`
keys:
  - {name: guests, key: guest-secret, names_users: true, burst: 5, `+noRefill+`}
  - {name: customers, key: customer-secret}`, simulator.Config{})
	guests := g.key("guest-secret")
	answers := atOnce(30, func(i int) answer { return guests.user(strconv.Itoa(i)).post(chat("m", "hi")) })
	equal(t, "admitted", countStatus(answers, http.StatusOK), 5)
	guests.user("new").post(chat("m", "hi")).wantError(apierror.RateLimitExceeded, "This key")
	g.key("customer-secret").post(chat("m", "hi")).want(http.StatusOK)
}

func TestIdleBucketsLeaveTheStore(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{}, nodetest.Roles("ingress"))
	for i := range 20 {
		g.user(strconv.Itoa(i)).submit(chat("m", "hi"))
	}
	equal(t, "buckets written", g.stream("BUCKETS").LastSeq, 20)
	eventually(t, "they have expired", func() bool { return g.stream("BUCKETS").Msgs == 0 })
}
