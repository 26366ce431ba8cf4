package bench

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/proc"
)

// An agentAPI is how an agent writes its requests in one API. Each part is a format.
type agentAPI struct {
	name, path string
	request    string // takes the model, whether to stream, the tools and the history
	tool       string // takes its number and its schema
	step       string // a tool call and its result; takes its number and the result
}

var agentAPIs = []agentAPI{
	{
		name: "chat", path: "/v1/chat/completions",
		request: `{"model":%q,"stream":%t,"max_tokens":1000,"tools":[%s],"messages":[{"role":"user","content":"Mend the test."},%s]}`,
		tool:    `{"type":"function","function":{"name":"tool_%d","description":"Reads a file.","parameters":%s}}`,
		step: `{"role":"assistant","content":"I will read it.","tool_calls":[{"id":"call_%[1]d","type":"function",` +
			`"function":{"name":"tool_0","arguments":"{\"path\":\"main.go\"}"}}]},{"role":"tool","tool_call_id":"call_%[1]d","content":%[2]s}`,
	},
	{
		name: "responses", path: "/v1/responses",
		request: `{"model":%q,"stream":%t,"max_output_tokens":1000,"store":false,"tools":[%s],"input":[{"role":"user","content":"Mend the test."},%s]}`,
		tool:    `{"type":"function","name":"tool_%d","description":"Reads a file.","parameters":%s}`,
		step: `{"role":"assistant","content":"I will read it."},{"type":"function_call","call_id":"call_%[1]d","name":"tool_0",` +
			`"arguments":"{\"path\":\"main.go\"}"},{"type":"function_call_output","call_id":"call_%[1]d","output":%[2]s}`,
	},
	{
		name: "messages", path: "/v1/messages",
		request: `{"model":%q,"stream":%t,"max_tokens":1000,"tools":[%s],"messages":[{"role":"user","content":"Mend the test."},%s]}`,
		tool:    `{"name":"tool_%d","description":"Reads a file.","input_schema":%s}`,
		step: `{"role":"assistant","content":[{"type":"text","text":"I will read it."},{"type":"tool_use","id":"call_%[1]d","name":"tool_0",` +
			`"input":{"path":"main.go"}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"call_%[1]d","content":%[2]s}]}`,
	},
}

// body returns about 200 KB: 20 tools, and 60 calls of them whose results are source code.
func (a agentAPI) body(model string, stream bool) string {
	const schema = `{"type":"object","properties":{"path":{"type":"string","description":"Where the file is."}},"required":["path"]}`
	file := strconv.Quote(strings.Repeat("\tif err != nil {\n\t\treturn fmt.Errorf(\"open the lock of the river: %w\", err)\n\t}\n", 35))
	var tools, steps []string
	for i := range 20 {
		tools = append(tools, fmt.Sprintf(a.tool, i, schema))
	}
	for i := range 60 {
		steps = append(steps, fmt.Sprintf(a.step, i, file))
	}
	return fmt.Sprintf(a.request, model, stream, strings.Join(tools, ","), strings.Join(steps, ","))
}

// BenchmarkTranslated sends an agent's history of 200 KB to a provider of each API, and compares the process's CPU
// time for a translated call with that for an untranslated one. An answer has 100 tokens, which come one at a time.
func BenchmarkTranslated(b *testing.B) {
	provider := proc.Simulate(b, "--tokens", "100", "--token-interval", "1ms").URL
	var providers, models string
	for _, to := range agentAPIs {
		providers += fmt.Sprintf("  %s: {url: %q, api: [%[1]s]}\n", to.name, provider)
		models += fmt.Sprintf("  %s: {provider: %[1]s, price: {input: 2, output: 8}, max_output: 1000}\n", to.name)
	}
	g := startGateway(b, "providers:\n"+providers+"models:\n"+models)
	for _, mode := range []string{"Plain", "Streamed"} {
		for _, from := range agentAPIs {
			b.Run(mode+"/"+from.name, func(b *testing.B) { compareTranslations(b, g, from, mode == "Streamed") })
		}
	}
}

func compareTranslations(b *testing.B, g *gateway, from agentAPI, stream bool) {
	b.ReportMetric(0, "ns/op")
	defer g.profile(b, "")()
	var contenders []contender
	for _, to := range agentAPIs {
		contenders = append(contenders, contender{to.name, g.APIURL + from.path})
	}
	calls := scaled(400)
	micros := interleave(contenders, 3, func(c contender) float64 {
		before := g.metric(b, cpuSeconds)
		check(b, postMany(c.url, from.body(c.name, stream), calls))
		return (g.metric(b, cpuSeconds) - before) * 1e6 / float64(calls)
	})
	micros.report(b, "cpu-µs")
	for _, to := range agentAPIs {
		if to.name != from.name {
			b.ReportMetric(micros.ratio(to.name, from.name), to.name+"/untranslated")
		}
	}
}

func postMany(url, body string, calls int) error {
	const callers = 32
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	defer client.CloseIdleConnections()
	var posting errgroup.Group
	posting.SetLimit(callers)
	for range calls {
		posting.Go(func() error {
			response, err := client.Post(url, "application/json", strings.NewReader(body))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			if err == nil && (response.StatusCode != http.StatusOK || strings.Contains(string(answer), `"error":{`)) {
				err = fmt.Errorf("%s: %.300s", response.Status, answer)
			}
			return err
		})
	}
	return posting.Wait()
}
