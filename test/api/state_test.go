package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

const (
	responsesPath = "/v1/responses"
	withReasoning = `"store":false,"include":["reasoning.encrypted_content"]`
	twoKeys       = `
tiers: {roomy: {rate: 10000, burst: 10000}}
keys:
  - {name: web, key: secret-of-the-web-0123456789, tier: roomy}
  - {name: ops, key: secret-of-the-ops-0123456789, tier: roomy}
`
	poolOfThree = "models: {m: {provider: [a, b, c], concurrency: 12, max_output: 100, price: {input: 1, output: 1}}}" + twoKeys
)

// accounts is a gateway in front of the providers a, b and c, none of which takes another's ids.
type accounts struct {
	gateway

	web, ops  caller
	simulated map[string]*simulator.Simulator
	dataDir   string
}

func startAccounts(t *testing.T, yaml string) *accounts {
	t.Helper()
	g := &accounts{simulated: map[string]*simulator.Simulator{}, dataDir: t.TempDir()}
	g.t, g.yaml = t, "providers:\n"
	for _, name := range []string{"a", "b", "c"} {
		provider, url := nodetest.Provider(t, simulator.Config{Account: name, Latency: 20 * time.Millisecond})
		g.simulated[name] = provider
		g.yaml += fmt.Sprintf("  %s: {url: %q, api: [responses, messages]}\n", name, url)
	}
	g.yaml += yaml
	g.startNode()
	return g
}

func (g *accounts) startNode() {
	g.first = nodetest.Start(g.t, nodetest.Policy(g.t, g.yaml, ""), func(cfg *node.Config) { cfg.Settings.DataDir = g.dataDir })
	g.nc, g.caller = nodetest.Dial(g.t, g.first.NATSURL), newCaller(g.t, g.first.APIURL)
	g.web, g.ops = g.key("secret-of-the-web-0123456789"), g.key("secret-of-the-ops-0123456789")
}

func (g *accounts) fail(account, fault string) {
	g.simulated[account].SetFaults(must(simulator.ParseFault(fault)))
}

// respond calls the model m with some members of a Responses request.
func (c caller) respond(members ...string) answer {
	return c.do(http.MethodPost, responsesPath, `{"model":"m",`+strings.Join(members, ",")+"}")
}

// response returns a plain answer, or the one in a stream's last event.
func (a answer) response() gjson.Result {
	a.t.Helper()
	a.want(http.StatusOK)
	if strings.HasPrefix(a.body, "{") {
		return gjson.Parse(a.body)
	}
	return gjson.Get(a.lastEvent(), "response")
}

func accountOf(response gjson.Result) string {
	_, rest, _ := strings.Cut(response.Get("id").Str, "simulated-")
	account, _, _ := strings.Cut(rest, "-")
	return account
}

func following(response gjson.Result) string {
	return `"previous_response_id":` + response.Get("id").Raw
}

func TestChainsOfResponsesStayWithTheirAccounts(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, poolOfThree)
	const chains = 24
	latest, used := make([]gjson.Result, chains), map[string]bool{}
	turn := func(number int) {
		for i, a := range atOnce(chains, func(i int) answer {
			members := []string{fmt.Sprintf(`"input":"chain %d, turn %d","stream":%t`, i, number, (i+number)%2 == 0)}
			if number > 0 {
				members = append(members, following(latest[i]))
			}
			return g.web.respond(members...)
		}) {
			response := a.response()
			if number > 0 {
				equal(t, "the account of a later turn", accountOf(response), accountOf(latest[i]))
			}
			latest[i], used[accountOf(response)] = response, true
		}
	}
	turn(0)
	turn(1)
	g.fail("b", "rate-limited,times=3")
	turn(2)
	g.first.Stop()
	g.startNode()
	turn(3)
	turn(4)
	equal(t, "accounts in use", len(used), 3)
	if g.simulated["b"].Stats().Faulted == 0 {
		t.Error("no call met the pause")
	}
	for name, provider := range g.simulated {
		equal(t, "calls that "+name+" refused", provider.Stats().Refused, 0)
	}
}

func TestStoredStateNeitherFallsBackNorReturnsFromAFallback(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, "models: {m: {provider: a, fallback: [other], fallback_after: 0s}, other: {provider: b}}"+twoKeys)
	atFirst := g.web.respond(`"input":"hi"`).response()
	equal(t, "the first account", accountOf(atFirst), "a")

	g.fail("a", "rate-limited,for=1s")
	atFallback := g.web.respond(`"input":"hi"`).response()
	equal(t, "the account of a call with no state", accountOf(atFallback), "b")
	equal(t, "the account of a call that waits", accountOf(g.web.respond(following(atFirst)).response()), "a")
	equal(t, "the account after the outage", accountOf(g.web.respond(following(atFallback)).response()), "b")

	path := responsesPath + "/" + atFallback.Get("id").Str
	g.web.do(http.MethodDelete, path, "").want(http.StatusOK)
	g.web.get(path).want(http.StatusNotFound)
	g.web.respond(following(atFallback)).wantError(apierror.PreviousResponseNotFound)
}

// awayFromTheFirst makes calls until one is answered by another member than the first, where unknown ids go.
func awayFromTheFirst(t *testing.T, call func(prompt string) gjson.Result) (found gjson.Result) {
	t.Helper()
	tries := 0
	eventually(t, "another member answers", func() bool {
		tries++
		found = call(fmt.Sprintf(`"try %d"`, tries))
		return accountOf(found) != "a"
	})
	return found
}

func TestEachKindOfStateFindsItsAccountAndOnlyItsKey(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, poolOfThree)
	made := func(more string) gjson.Result {
		return awayFromTheFirst(t, func(prompt string) gjson.Result { return g.web.respond(`"input":`+prompt, more).response() })
	}
	stored, plain, stream := made(`"store":true`), made(withReasoning), made(withReasoning+","+streamed)
	compacted := g.web.do(http.MethodPost, responsesPath+"/compact", `{"model":"m",`+following(stored)+"}").response()
	equal(t, "the account of a compaction", accountOf(compacted), accountOf(stored))
	replay := func(item gjson.Result) string { // as Codex does, without the id
		return fmt.Sprintf(`"input":[{"type":%s,"encrypted_content":%s}]`, item.Get("type").Raw, item.Get("encrypted_content").Raw)
	}
	for _, c := range []struct {
		from    gjson.Result
		members string
		refusal apierror.Code
	}{
		{stored, following(stored), apierror.PreviousResponseNotFound},
		{stored, `"input":[{"type":"item_reference","id":` + stored.Get("output.0.id").Raw + "}]", apierror.NotFound},
		{plain, replay(plain.Get("output.1")), apierror.InvalidEncryptedContent},
		{stream, replay(stream.Get("output.1")), apierror.InvalidEncryptedContent},
		{compacted, replay(compacted.Get("output.0")), apierror.InvalidEncryptedContent},
	} {
		g.ops.respond(c.members).wantError(c.refusal)
		for range 4 {
			equal(t, c.members, accountOf(g.web.respond(c.members).response()), accountOf(c.from))
		}
	}

	message := func(c caller, prompt, thread string) answer {
		return c.do(http.MethodPost, "/v1/messages", `{"model":"m","max_tokens":20,"messages":[{"role":"user","content":`+prompt+`}],"thread":`+thread+"}")
	}
	opened := awayFromTheFirst(t, func(prompt string) gjson.Result { return message(g.web, prompt, `{"type":"create"}`).response() })
	thread := `{"type":"continue","previous_message_id":` + opened.Get("id").Raw + "}"
	equal(t, "the account of a thread", accountOf(message(g.web, `"more"`, thread).response()), accountOf(opened))
	equal(t, "another key's error", message(g.ops, `"more"`, thread).want(http.StatusNotFound).json("error.details.error_code").Str, "thread_not_found")
}

func TestAnotherKeyIsRefusedAtASingleProvider(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, `models: {"*": {provider: a}}`+twoKeys)
	response := g.web.respond(`"input":"hi"`).response()
	path := responsesPath + "/" + response.Get("id").Str
	g.ops.respond(following(response)).wantError(apierror.PreviousResponseNotFound)
	g.ops.do(http.MethodPost, responsesPath+"/compact", `{"model":"m",`+following(response)+"}").wantError(apierror.PreviousResponseNotFound)
	g.ops.do(http.MethodDelete, path, "").wantError(apierror.NotFound)
	refused := g.ops.get(path).wantError(apierror.NotFound)
	equal(t, "calls at the provider", g.simulated["a"].Stats().Received, 1)

	g.web.do(http.MethodDelete, path, "").want(http.StatusOK)
	equal(t, "the refusal's words", refused.json("error.message").Str, g.web.get(path).want(http.StatusNotFound).json("error.message").Str)
	g.web.get(responsesPath + "/resp_unknown").wantError(apierror.NotFound)
}

func TestUnknownIdsGoToTheFirstMember(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, poolOfThree)
	for _, a := range atOnce(12, func(i int) answer {
		return g.web.respond([]string{
			`"conversation":"conv_1"`, `"prompt":{"id":"pmpt_1"}`, `"tools":[{"type":"file_search","vector_store_ids":["vs_1"]}]`,
		}[i%3], fmt.Sprintf(`"input":"%d"`, i))
	}) {
		equal(t, "the account", accountOf(a.response()), "a")
	}
	g.web.respond(`"previous_response_id":"resp_unknown"`).wantError(apierror.PreviousResponseNotFound)
	equal(t, "calls that the first member refused", g.simulated["a"].Stats().Refused, 1)
}

func TestStateOfAnotherModelsProviderLeavesTheNewOneToJudge(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, "models: {m: {provider: a}, other: {provider: b}}"+twoKeys)
	response := g.web.respond(`"input":"hi"`).response()
	g.web.do(http.MethodPost, responsesPath, `{"model":"other",`+following(response)+"}").wantError(apierror.PreviousResponseNotFound)
	equal(t, "calls that the other provider refused", g.simulated["b"].Stats().Refused, 1)
}

func TestResponsesAreRetrievedDeletedAndCompactedOverNATS(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, poolOfThree+"budget: {daily: 100}")
	send := func(subject, body string) answer {
		return g.send(subject, body, "Authorization", "Bearer secret-of-the-web-0123456789").next()
	}
	response := awayFromTheFirst(t, func(prompt string) gjson.Result {
		return send("responses", `{"model":"m","input":`+prompt+"}").response()
	})
	id := `{"id":` + response.Get("id").Raw + "}"
	equal(t, "the retrieved response", send("responses.get", id).response().Raw, response.Raw)
	compacted := send("responses.compact", `{"model":"m",`+following(response)+"}").response()
	equal(t, "the account of the compaction", accountOf(compacted), accountOf(response))
	send("responses.delete", id).want(http.StatusOK)
	send("responses.get", id).want(http.StatusNotFound)
	for _, bad := range []string{"", `{"id":"../models"}`, `{"id":"resp_1?x"}`, `{"id":"resp_1","stream":true}`} {
		send("responses.get", bad).wantError(apierror.InvalidRequest)
	}

	var written int64
	for _, provider := range g.simulated {
		written += provider.Stats().OutputTokens
	}
	eventually(t, "the compaction is billed, and the retrieval is not", func() bool {
		return g.web.get("/v1/usage?by=model").json("rows.0.output_tokens").Int() == written
	})
}

func TestCallsThatIssueNoStateRecordNothing(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{Account: "a"})
	g.post(chat("m", "hi")).want(http.StatusOK)
	g.do(http.MethodPost, "/v1/messages", chat("m", "hi", `"max_tokens":20`, streamed)).want(http.StatusOK)
	g.respond(`"input":"hi","store":false`, streamed).want(http.StatusOK)
	equal(t, "records", g.stream("ISSUED").LastSeq, 0)
	g.respond(`"input":"hi"`, streamed).want(http.StatusOK)
	equal(t, "records of a stored response and its message", g.stream("ISSUED").LastSeq, 2)
}

func TestANewKeyDoesNotInheritARevokedOnesState(t *testing.T) {
	t.Parallel()
	g := startAccounts(t, poolOfThree)
	create := func() caller {
		return g.key(g.admin().do(http.MethodPost, "/admin/v1/keys", `{"name":"ann"}`).want(http.StatusCreated).json("key").Str)
	}
	first := create()
	response := first.respond(`"input":"hi"`).response()
	first.respond(following(response)).want(http.StatusOK)
	g.admin().do(http.MethodDelete, "/admin/v1/keys/ann", "")
	second := create()
	second.respond(following(response)).wantError(apierror.PreviousResponseNotFound)
	own := second.respond(`"input":"hi"`).response()
	second.get(responsesPath + "/" + own.Get("id").Str).want(http.StatusOK)
}
