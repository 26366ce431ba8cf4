package translate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/internal/translate"
)

// agentsRequest is some 200 KB of source code, in the arguments and results of 50 calls.
func agentsRequest(e api.Endpoint) []byte {
	const line = "\tif err := open(\"file\"); err != nil { return err } // a line of a program\n"
	arguments, result := `{"path":"main.go","text":`+quote(strings.Repeat(line, 8))+`}`, strings.Repeat(line, 40)
	var turns []turn
	for i := range 50 {
		turns = append(turns, turn{text: "Next.", calls: []heardCall{{fmt.Sprint("toolu_", i), "read", arguments}}, results: []string{result}})
	}
	return []byte(request(e, `"model":"m",`+readTool[e], append([]string{user("Fix it")}, written(e, turns)...)...))
}

// BenchmarkRequest sets a translation, and Clean, beside the check that every request gets.
func BenchmarkRequest(b *testing.B) {
	targets := map[api.Endpoint]translate.Target{chat: gptChat, responses: gpt, messages: claude}
	for _, from := range apis {
		body := agentsRequest(from)
		run := func(name string, work func()) {
			b.Run(string(from)+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				b.SetBytes(int64(len(body)))
				for b.Loop() {
					work()
				}
			})
		}
		run("check", func() { _, _ = dialect.Read(from, body) })
		run("clean", func() { translate.Clean(body, targets[from]) })
		for _, to := range apis {
			if to != from {
				run("to "+string(to), func() {
					neutral, _ := translate.Read(from, body)
					_, _, _ = neutral.Write(targets[to])
				})
			}
		}
	}
}
