//go:build clients

package clients

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/simulator"
)

// wantHeard has the model make calls until the provider has been sent the given text.
func wantHeard(t *testing.T, script string, p strictProvider, text string, next func(simulator.Call) simulator.ToolCall) {
	var heard atomic.Bool
	var steps atomic.Int32
	g, _ := startChain(t, simulator.Config{
		Text: finished,
		CallTools: func(call simulator.Call) []simulator.ToolCall {
			heard.Store(bytes.Contains(call.Body, []byte(text)))
			if heard.Load() || steps.Add(1) > 3 {
				return nil
			}
			return []simulator.ToolCall{next(call)}
		},
	}, p)
	output, err := g.run(t, client{script: script})
	if err != nil || !heard.Load() || steps.Load() == 0 || !strings.Contains(output, finished) {
		t.Errorf("the provider got %q: %v after %d calls, with the error %v and this output:\n%s", text, heard.Load(), steps.Load(), err, output)
	}
}

// Chat has no place for an image in a tool's result.
func TestAnImageFromAToolReachesAnotherAPI(t *testing.T) {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
	path := filepath.Join(t.TempDir(), "picture.png")
	must(t, os.WriteFile(path, picture.Bytes(), 0o600))
	view := toolCall("view_image", `{"path":%q}`, path)
	for _, c := range []struct {
		agent    agent
		provider strictProvider
		call     simulator.ToolCall
	}{
		{claudeCode, mistral, claudeCode.read(path)}, {claudeCode, openAIResponses, claudeCode.read(path)},
		{codex, gemini, view}, {codex, anthropic, view},
	} {
		t.Run(fmt.Sprint(c.agent.name, " on ", c.provider), func(t *testing.T) {
			t.Parallel()
			wantHeard(t, c.agent.script, c.provider, "image/png", func(simulator.Call) simulator.ToolCall { return c.call })
		})
	}
}

// Codex puts such tools in a namespace, which only Responses has. Claude Code gives them names that are too long for OpenAI.
func TestAnMCPToolWorksAtAnotherAPI(t *testing.T) {
	const (
		forClaudeCode = `,mcp__weather --mcp-config "{\"mcpServers\":{\"weather\":{\"command\":\"node\",\"args\":[\"$TESTDATA/mcp.cjs\"]}}}"`
		forCodex      = ` -c "mcp_servers.weather={command='node',args=['$TESTDATA/mcp.cjs'],required=true}"`
	)
	for _, c := range []struct {
		agent    agent
		flags    string
		provider strictProvider
	}{
		{claudeCode, forClaudeCode, openAIChat}, {claudeCode, forClaudeCode, openAIResponses},
		{codex, forCodex, openAIChat}, {codex, forCodex, anthropic},
	} {
		t.Run(fmt.Sprint(c.agent.name, " on ", c.provider), func(t *testing.T) {
			t.Parallel()
			wantHeard(t, c.agent.script+c.flags, c.provider, "sleet in Oslo", askForWeather)
		})
	}
}

// askForWeather calls the tool by the name that it is offered under. Until then, it searches for it.
func askForWeather(call simulator.Call) simulator.ToolCall {
	search := toolCall("tool_search", `{"query":"weather"}`)
	for _, name := range gjson.GetBytes(call.Body, "[tools.#.name,tools.#.function.name].@flatten").Array() {
		switch {
		case strings.Contains(name.Str, "current_conditions"):
			return toolCall(name.Str, `{"city":"Oslo"}`)
		case name.Str == "ToolSearch":
			search.Name = name.Str
		}
	}
	return search
}
