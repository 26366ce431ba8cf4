package dialect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
)

func mustRead(t testing.TB, e api.Endpoint, body string) Request {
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
		endpoint   api.Endpoint
		body, want string
	}{
		{api.Chat, " \n", "empty"},
		{api.Chat, `{"messages":[],}`, `"}" at byte 15`},
		{api.Chat, `{"messages":[`, "ends too early"},
		{api.Chat, `{"messages":[]} x`, "byte 16"},
		{api.Chat, `[]`, "JSON object"},
		{api.Chat, `{"messages":` + strings.Repeat("[", 1<<20), "256 levels"},
		{api.Chat, `{}`, `no "messages"`},
		{api.Chat, `{"messages":"hi"}`, `"messages" must be an array`},
		{api.Chat, `{"messages":[],"model":4}`, `"model" must be a string`},
		{api.Chat, `{"messages":[],"model":"` + strings.Repeat("m", 257) + `"}`, "256 bytes"},
		{api.Chat, `{"messages":[],"stream":"true"}`, `"stream" must be`},
		{api.Chat, `{"messages":[],"n":0}`, `"n" must be`},
		{api.Chat, `{"messages":[],"max_tokens":"5"}`, `"max_tokens" must be`},
		{api.Chat, `{"messages":[],"max_tokens":-2}`, `"max_tokens" must be`},
		{api.Chat, `{"messages":[],"max_tokens":1.5}`, `"max_tokens" must be`},
		{api.Chat, `{"messages":[],"model":"a","model":"b"}`, `spelled "model"`},
		{api.Chat, `{"messages":[],"N":9}`, `spelled "n"`},
		{api.Chat, `{"messages":[],"mod\u0065l":"b"}`, `spelled "model"`},
		{api.Chat, "{\"messages\":[],\"max_to\u212aens\":9}", `spelled "max_tokens"`},
		{api.Chat, `{"messages":[],"stream_options":{"include_usage":true,"include_usage":false}}`, "at most once"},
		{api.Chat, `{"input":"hi","previous_response_id":"r"}`, "/v1/responses"},
		{api.Embeddings, `{"model":"m"}`, `no "input"`},
		{api.Responses, `{"input":"hi","background":true}`, "respond-async"},
		{api.Messages, `{"input":"hi"}`, `no "messages"`},
	} {
		if _, p := Read(c.endpoint, []byte(c.body)); p == nil || p.Code != apierror.InvalidRequest || !strings.Contains(p.Message, c.want) {
			t.Errorf("%.60s: got %v, want a mention of %s", c.body, p, c.want)
		}
	}
}

func TestReadFindsWhatAdmissionNeeds(t *testing.T) {
	for _, c := range []struct {
		endpoint   api.Endpoint
		body, want string // model, user, stream, output, choices
	}{
		{api.Chat, `{"model":"m","user":"ก","stream":true,"n":3,"max_tokens":5,"max_completion_tokens":9.0,"messages":[]}`, "m ก true 9 3"},
		{api.Chat, "\ufeff" + `{"model":null,"n":null,"max_tokens":null,"user":7,"messages":[{"model":"x"}]}`, " 7 false 0 1"},
		{api.Chat, `{"max_tokens":0,"max_completion_tokens":9,"messages":[]}`, "  false 0 1"},
		{api.Chat, `{"max_tokens":1e30,"messages":[]}`, "  false 2147483647 1"},
		{api.Responses, `{"previous_response_id":"r","max_output_tokens":20,"background":false}`, "  false 20 1"},
		{api.Messages, `{"max_tokens":7,"metadata":{"user_id":"u"},"messages":[]}`, " u false 7 1"},
		{api.Embeddings, `{"input":"hi","stream":true}`, "  false 0 0"},
	} {
		r := mustRead(t, c.endpoint, c.body)
		if got := fmt.Sprintf("%s %s %t %d %d", r.Model, r.User, r.Stream, r.Size.Output, r.Size.Choices); got != c.want {
			t.Errorf("%s: got %q, want %q", c.body, got, c.want)
		}
		if string(r.Body) != strings.TrimPrefix(c.body, "\ufeff") {
			t.Errorf("%s became %s", c.body, r.Body)
		}
	}
	if size := mustRead(t, api.CountTokens, saying(`"hi"`)).Size; size != (work.Size{}) {
		t.Errorf("count_tokens has size %+v", size)
	}
}

func TestInputSize(t *testing.T) {
	thousand := func(s string) string { return `"` + strings.Repeat(s, 1000) + `"` }
	blob := strings.Repeat("QUJD", 100_000)
	for name, c := range map[string]struct {
		endpoint       api.Endpoint
		body           string
		estimate, most int64 // to within 100 above
	}{
		"English":             {api.Chat, saying(thousand("the ")), 1000, 4000},
		"Thai":                {api.Chat, saying(thousand("ก")), 1000, 3000},
		"Chinese, escaped":    {api.Chat, saying(thousand(`\u4e2d`)), 1000, 3000},
		"token ids":           {api.Embeddings, `{"input":[[` + strings.Repeat("50256,", 999) + `1]]}`, 1000, 1000},
		"chat image":          {api.Chat, saying(`[{"image_url":{"url":"data:image/png;base64,` + blob + `"},"type":"image_url"}]`), 1500, 50_050},
		"messages image":      {api.Messages, saying(`[{"type":"image","source":{"type":"base64","data":"` + blob + `"}}]`), 1500, 8050},
		"audio":               {api.Chat, saying(`[{"type":"input_audio","input_audio":{"data":"` + blob + `"}}]`), 5500, 450_050},
		"a file by id":        {api.Responses, `{"input":[{"type":"input_file","file_id":"f"}]}`, 1500, 306_000},
		"stored conversation": {api.Responses, `{"input":"hi","previous_response_id":"r"}`, 1, 256_000},
		"a text document":     {api.Messages, saying(`[{"type":"document","source":{"type":"text","data":"` + blob + `"}}]`), 100_000, 400_050},
		"text typed as image": {api.Chat, saying(`[{"type":"image_url","text":"` + blob + `"}]`), 101_500, 450_000},
		"image in tool input": {api.Messages, saying(`[{"type":"tool_use","input":{"type":"image","data":"` + blob + `"}}]`), 100_000, 400_050},
	} {
		size := mustRead(t, c.endpoint, c.body).Size
		if a, b := size.Input-c.estimate, size.InputMax-c.most; a < 0 || a > 100 || b < 0 || b > 100 {
			t.Errorf("%s: got %+v, want about %d and at most %d", name, size, c.estimate, c.most)
		}
	}
}

func TestCapOutput(t *testing.T) {
	for _, c := range []struct {
		endpoint   api.Endpoint
		body, want string
		output     int64
	}{
		{api.Chat, `{"messages":[]}`, `{"messages":[],"max_tokens":4000}`, 4000},
		{api.Chat, `{"max_tokens": null,"messages":[]}`, `{"max_tokens": 4000,"messages":[]}`, 4000},
		{api.Chat, `{"max_tokens":5,"messages":[]}`, `{"max_tokens":5,"messages":[]}`, 5},
		{api.Chat, `{"max_tokens":5,"max_completion_tokens":9000,"messages":[]}`, `{"max_tokens":5,"max_completion_tokens":4000,"messages":[]}`, 4000},
		{api.Responses, `{"input":""}`, `{"input":"","max_output_tokens":4000}`, 4000},
		{api.Messages, `{"max_tokens":9000,"thinking":{"budget_tokens":8000},"messages":[]}`, `{"max_tokens":4000,"thinking":{"budget_tokens":2000},"messages":[]}`, 4000},
		{api.Embeddings, `{"input":""}`, `{"input":""}`, 0},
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
		r, problem := Read(api.Chat, body)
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
		sent := Address(api.Chat, CapOutput(api.Chat, r, 7).Body, "up", nil)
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
				if r, _ := Read(api.Chat, body); !bytes.Equal(r.Body, body) {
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
