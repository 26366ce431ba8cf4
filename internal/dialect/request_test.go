package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/wire"
)

func mustRead(t testing.TB, e wire.Endpoint, body string) Request {
	t.Helper()
	r, problem := Read(e, []byte(body))
	if problem != nil {
		t.Fatalf("Read: %v", problem)
	}
	return r
}

func saying(content string) string { return `{"messages":[{"role":"user","content":` + content + `}]}` }

func TestReadNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		endpoint   wire.Endpoint
		body, want string
	}{
		{wire.Chat, " \n", "empty"},
		{wire.Chat, `{"messages":[],}`, `"}" at byte 15`},
		{wire.Chat, `{"messages":[`, "ends too early"},
		{wire.Chat, `{"messages":[]} x`, "byte 16"},
		{wire.Chat, `[]`, "JSON object"},
		{wire.Chat, `{"messages":` + strings.Repeat("[", 1<<20), "256 levels"},
		{wire.Chat, `{}`, `no "messages"`},
		{wire.Chat, `{"messages":"hi"}`, `"messages" must be an array`},
		{wire.Chat, `{"messages":[],"model":4}`, `"model" must be a string`},
		{wire.Chat, `{"messages":[],"model":"` + strings.Repeat("m", 257) + `"}`, "256 bytes"},
		{wire.Chat, `{"messages":[],"stream":"true"}`, `"stream" must be`},
		{wire.Chat, `{"messages":[],"n":0}`, `"n" must be`},
		{wire.Chat, `{"messages":[],"max_tokens":"5"}`, `"max_tokens" must be`},
		{wire.Chat, `{"messages":[],"max_tokens":-1}`, `"max_tokens" must be`},
		{wire.Chat, `{"messages":[],"max_tokens":1.5}`, `"max_tokens" must be`},
		{wire.Chat, `{"messages":[],"model":"a","model":"b"}`, `spelled "model"`},
		{wire.Chat, `{"messages":[],"N":9}`, `spelled "n"`},
		{wire.Chat, `{"messages":[],"mod\u0065l":"b"}`, `spelled "model"`},
		{wire.Chat, "{\"messages\":[],\"max_to\u212aens\":9}", `spelled "max_tokens"`},
		{wire.Chat, `{"messages":[],"stream_options":{"include_usage":true,"include_usage":false}}`, "at most once"},
		{wire.Chat, `{"input":"hi","previous_response_id":"r"}`, "/v1/responses"},
		{wire.Embeddings, `{"model":"m"}`, `no "input"`},
		{wire.Responses, `{"input":"hi","background":true}`, "respond-async"},
		{wire.Messages, `{"input":"hi"}`, `no "messages"`},
	} {
		if _, p := Read(c.endpoint, []byte(c.body)); p == nil || p.Code != wire.InvalidRequest || !strings.Contains(p.Message, c.want) {
			t.Errorf("%.60s: got %v, want a mention of %s", c.body, p, c.want)
		}
	}
}

func TestReadFindsWhatAdmissionNeeds(t *testing.T) {
	for _, c := range []struct {
		endpoint   wire.Endpoint
		body, want string // model, user, stream, output, choices
	}{
		{wire.Chat, `{"model":"m","user":"ก","stream":true,"n":3,"max_tokens":5,"max_completion_tokens":9.0,"messages":[]}`, "m ก true 9 3"},
		{wire.Chat, "\ufeff" + `{"model":null,"n":null,"max_tokens":null,"user":7,"messages":[{"model":"x"}]}`, " 7 false 0 1"},
		{wire.Chat, `{"max_tokens":0,"max_completion_tokens":9,"messages":[]}`, "  false 0 1"},
		{wire.Chat, `{"max_tokens":1e30,"messages":[]}`, "  false 2147483647 1"},
		{wire.Responses, `{"previous_response_id":"r","max_output_tokens":20,"background":false}`, "  false 20 1"},
		{wire.Messages, `{"max_tokens":7,"metadata":{"user_id":"u"},"messages":[]}`, " u false 7 1"},
		{wire.Embeddings, `{"input":"hi","stream":true}`, "  false 0 0"},
	} {
		r := mustRead(t, c.endpoint, c.body)
		if got := fmt.Sprintf("%s %s %t %d %d", r.Model, r.User, r.Stream, r.Size.Output, r.Size.Choices); got != c.want {
			t.Errorf("%s: got %q, want %q", c.body, got, c.want)
		}
		if string(r.Body) != strings.TrimPrefix(c.body, "\ufeff") {
			t.Errorf("%s became %s", c.body, r.Body)
		}
	}
	if size := mustRead(t, wire.CountTokens, saying(`"hi"`)).Size; size != (wire.Size{}) {
		t.Errorf("count_tokens has size %+v", size)
	}
}

func TestInputSize(t *testing.T) {
	thousand := func(s string) string { return `"` + strings.Repeat(s, 1000) + `"` }
	blob := strings.Repeat("QUJD", 100_000)
	for name, c := range map[string]struct {
		endpoint       wire.Endpoint
		body           string
		estimate, most int64 // to within 100 above
	}{
		"English":             {wire.Chat, saying(thousand("the ")), 1000, 4000},
		"Thai":                {wire.Chat, saying(thousand("ก")), 1000, 3000},
		"Chinese, escaped":    {wire.Chat, saying(thousand(`\u4e2d`)), 1000, 3000},
		"token ids":           {wire.Embeddings, `{"input":[[` + strings.Repeat("50256,", 999) + `1]]}`, 1000, 1000},
		"chat image":          {wire.Chat, saying(`[{"image_url":{"url":"data:image/png;base64,` + blob + `"},"type":"image_url"}]`), 1500, 50_050},
		"messages image":      {wire.Messages, saying(`[{"type":"image","source":{"type":"base64","data":"` + blob + `"}}]`), 1500, 8050},
		"audio":               {wire.Chat, saying(`[{"type":"input_audio","input_audio":{"data":"` + blob + `"}}]`), 5500, 450_050},
		"a file by id":        {wire.Responses, `{"input":[{"type":"input_file","file_id":"f"}]}`, 1500, 306_000},
		"stored conversation": {wire.Responses, `{"input":"hi","previous_response_id":"r"}`, 1, 256_000},
		"a text document":     {wire.Messages, saying(`[{"type":"document","source":{"type":"text","data":"` + blob + `"}}]`), 100_000, 400_050},
		"text typed as image": {wire.Chat, saying(`[{"type":"image_url","text":"` + blob + `"}]`), 101_500, 450_000},
		"image in tool input": {wire.Messages, saying(`[{"type":"tool_use","input":{"type":"image","data":"` + blob + `"}}]`), 100_000, 400_050},
	} {
		size := mustRead(t, c.endpoint, c.body).Size
		if a, b := size.Input-c.estimate, size.InputMax-c.most; a < 0 || a > 100 || b < 0 || b > 100 {
			t.Errorf("%s: got %+v, want about %d and at most %d", name, size, c.estimate, c.most)
		}
	}
}

func TestCapOutput(t *testing.T) {
	for _, c := range []struct {
		endpoint   wire.Endpoint
		body, want string
		output     int64
	}{
		{wire.Chat, `{"messages":[]}`, `{"messages":[],"max_tokens":4000}`, 4000},
		{wire.Chat, `{"max_tokens": null,"messages":[]}`, `{"max_tokens": 4000,"messages":[]}`, 4000},
		{wire.Chat, `{"max_tokens":5,"messages":[]}`, `{"max_tokens":5,"messages":[]}`, 5},
		{wire.Chat, `{"max_tokens":5,"max_completion_tokens":9000,"messages":[]}`, `{"max_tokens":5,"max_completion_tokens":4000,"messages":[]}`, 4000},
		{wire.Responses, `{"input":""}`, `{"input":"","max_output_tokens":4000}`, 4000},
		{wire.Messages, `{"max_tokens":9000,"thinking":{"budget_tokens":8000},"messages":[]}`, `{"max_tokens":4000,"thinking":{"budget_tokens":2000},"messages":[]}`, 4000},
		{wire.Embeddings, `{"input":""}`, `{"input":""}`, 0},
	} {
		before := mustRead(t, c.endpoint, c.body)
		if r := CapOutput(c.endpoint, before, 4000); string(r.Body) != c.want || r.Size.Output != c.output || string(before.Body) != c.body {
			t.Errorf("%s: got %s with output %d", c.body, r.Body, r.Size.Output)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"model":"m\u00e9","stream":true,"n":2,"max_tokens":1e2,"messages":[{"content":"สวัสดี \"x\"\n\ud83d\ude00"}]}`))
	f.Add([]byte(saying(`[{"type":"image_url","image_url":{"url":"data:,AAAA"}},-0.5,null,false]`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		s := scanner{src: body, maxDepth: MaxDepth}
		if valid := s.run(); valid != json.Valid(body) && !s.tooDeep {
			t.Fatalf("valid is %t, unlike for encoding/json", valid)
		}
		r, problem := Read(wire.Chat, body)
		if problem != nil {
			return
		}
		// What a provider written in Go would read.
		var want struct {
			Model     string
			Stream    bool
			N         float64
			MaxTokens float64 `json:"max_tokens"`
		}
		if err := json.Unmarshal(r.Body, &want); err != nil {
			t.Fatal(err)
		}
		if r.Stream != want.Stream || r.Size.Choices != max(1, int64(want.N)) || r.Size.InputMax < r.Size.Input ||
			(r.Model != want.Model && !strings.ContainsRune(want.Model, '\ufffd')) {
			t.Fatalf("got %+v, want %+v", r, want)
		}
		sent := Address(wire.Chat, CapOutput(wire.Chat, r, 7).Body, "up", nil)
		if err := json.Unmarshal(sent, &want); err != nil || want.MaxTokens > 7 || want.Model != "up" {
			t.Fatalf("the provider would get %s: %v", sent, err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, line := range map[string]string{
		"code": `\tif err := run(ctx, \"name\"); err != nil { return fmt.Errorf(\"run: %w\", err) }\n`,
		"Thai": "สวัสดีครับ ยินดีต้อนรับ", "escaped": `\u4e2d\u6587`,
	} {
		body := []byte(saying(`"` + strings.Repeat(line, 100_000/len(line)) + `"`))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if r, _ := Read(wire.Chat, body); !bytes.Equal(r.Body, body) {
					b.Fatal("the body changed")
				}
			}
		})
		b.Run(name+"/json.Valid", func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				json.Valid(body)
			}
		})
	}
}
