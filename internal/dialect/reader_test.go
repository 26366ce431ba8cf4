package dialect

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAChunkIsReadAsALibraryWouldReadIt(t *testing.T) {
	const whole = ` {"id":"c", "ch\u006fices" : [ {"index":1,"delta":{"content":"a\n"},"logprobs":[[],{}],"finish_reason":"stop"} ,{} ],"n":-1.5e3,"usage":null} `
	const marks = `{}[]",:\ 1`
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		data := []byte(whole)
		for range random.IntN(3) {
			at := random.IntN(len(data))
			data = slices.Replace(data, at, at+random.IntN(2), []byte{marks[random.IntN(len(marks))]}[:random.IntN(2)]...)
		}
		c, ok := readChunk(data)
		if ok != isObject(data) {
			t.Fatalf("%s: valid is %t, want %t", data, ok, !ok)
		}
		for path, got := range map[string]gjson.Result{"id": c.id, "choices": c.choiceList, "usage": c.usage, "choices.0.delta": c.firstChoice.delta} {
			if want := gjson.GetBytes(data, path); ok && got.Raw != want.Raw {
				t.Fatalf("%s: %s is %s, want %s", data, path, got.Raw, want.Raw)
			}
		}
	}
}
