package submit

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	bareLine  = `{"model":"m","messages":[{"role":"user","content":"héllo"}]}`
	batchLine = `{"custom_id":"a","method":"POST","url":"/v1/embeddings","body":{"model":"m","input":"x"}}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want an error that mentions %q", err, word)
		}
	}
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "in.jsonl")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func idsOf(t *testing.T, text string) (ids []digest) {
	items, err := checkInput(t.Context(), Options{Input: fileWith(t, text)})
	must(t, err)
	for _, it := range items {
		ids = append(ids, it.id)
	}
	return ids
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := bareLine + "\n" + batchLine + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":               "\ufeff" + clean,
		"joined, with BOMs": "\ufeff" + bareLine + "\n\ufeff" + batchLine,
		"UTF-16":            utf16,
		"blank lines":       "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no final newline":  strings.TrimSpace(clean),
		"spaces":            strings.ReplaceAll(clean, `":`, `": `),
		"url without /v1":   strings.ReplaceAll(clean, "/v1", ""),
	} {
		equal(t, name, idsOf(t, text), idsOf(t, clean))
	}
}

func TestIdenticalLinesAreSeparateRequests(t *testing.T) {
	ids := idsOf(t, bareLine+"\n"+bareLine)
	equal(t, "same id", ids[0] == ids[1], false)
	equal(t, "after a line is put first", idsOf(t, batchLine+"\n"+bareLine+"\n"+bareLine)[1:], ids)
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"model":"m",`:                                 "not JSON",
		bareLine + bareLine:                             "one whole object",
		bareLine + "\r" + bareLine:                      "CR alone",
		`"hello"`:                                       "not a JSON object",
		"[" + bareLine + "]":                            "JSON array",
		"{\n\"model\": \"m\"\n}":                        "pretty-printed",
		"{\"model\":\"caf\xe9\"}":                       "save it as UTF-8",
		batchLine:                                       "already on line 1",
		`{"custom_id":"b"}`:                             `under "body"`,
		`{"model":"m","input":"x"}`:                     "--endpoint",
		`{"model":"m","messages":[],"stream":true}`:     "cannot stream",
		`{"url":"/v1/images","body":{}}`:                "is not one of",
		`{"method":"GET","body":{"messages":[]}}`:       "not POST",
		`{"messages":` + strings.Repeat("[", 1_000_000): "depth",
	} {
		_, err := checkInput(t.Context(), Options{Input: fileWith(t, batchLine+"\n\n"+text)})
		mentions(t, err, "line 3: ", want, "nothing was sent")
	}
	_, err := checkInput(t.Context(), Options{Input: fileWith(t, "\n")})
	mentions(t, err, "no requests")
}

func TestOutputThatIsNotOursIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"my notes":      "not a result of sluice submit",
		bareLine + "\n": "not a result of sluice submit",
		`{"id":"batch_req_00112233445566778899aabbccddeeff","custom_id":"from OpenAI"}`: "not a result of sluice submit",
		`{"id":"x","sluice":{"format":2}}`:                                              "newer Sluice",
	} {
		path := fileWith(t, text)
		_, err := openOutput(path)
		mentions(t, err, want)
		after, err := os.ReadFile(path)
		must(t, err)
		equal(t, "the file", string(after), text)
	}
}

func TestOneRunWritesAnOutputAtATime(t *testing.T) {
	path := fileWith(t, "")
	first, err := openOutput(path)
	must(t, err)
	defer first.close()
	_, err = openOutput(path)
	mentions(t, err, "another sluice submit")
}
