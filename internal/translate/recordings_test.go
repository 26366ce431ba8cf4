package translate_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate"
)

// eachRecording runs a test on the files that match a pattern, in the folder that RECORDINGS_DIR names. docs/testing.md has its layout.
func eachRecording(t *testing.T, pattern string, test func(t *testing.T, recorded api.Endpoint, content string)) {
	folder := os.Getenv("RECORDINGS_DIR")
	if folder == "" {
		t.Skip("RECORDINGS_DIR is not set")
	}
	t.Parallel()
	for format, recorded := range map[string]api.Endpoint{"chat-completions": chat, "responses": responses, "anthropic": messages} {
		paths, err := filepath.Glob(filepath.Join(folder, "*", format, pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no recordings of %s: %v", folder, format, err)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			must(t, err)
			t.Run(strings.TrimPrefix(path, folder+"/"), func(t *testing.T) { test(t, recorded, string(content)) })
		}
	}
}

// sameAnswer ignores white space in reasoning, since the summaries of Responses are joined into paragraphs.
func sameAnswer(t *testing.T, caller api.Endpoint, got, want heard) {
	t.Helper()
	got.Reasoning, want.Reasoning = strings.Join(strings.Fields(got.Reasoning), ""), strings.Join(strings.Fields(want.Reasoning), "")
	equal(t, "through "+string(caller), got, want)
}

func TestRecordedAnswersReadTheSameInEveryAPI(t *testing.T) {
	eachRecording(t, "*response.json", func(t *testing.T, recorded api.Endpoint, answer string) {
		for _, caller := range apis {
			if caller != recorded {
				_, reply := write(t, caller, smallest[caller], generic(recorded))
				sameAnswer(t, caller, hear(t, caller, whole(t, reply, recorded, answer)), hear(t, recorded, answer))
			}
		}
	})
}

func TestRecordedStreamsReadTheSameInEveryAPI(t *testing.T) {
	eachRecording(t, "*streaming.json", func(t *testing.T, recorded api.Endpoint, content string) {
		var events []string
		for _, event := range gjson.Get(content, "@ugly").Array() {
			events = append(events, event.Raw)
		}
		if recorded != chat && !gjson.Get(events[0], "type").Exists() {
			t.Skip("its events have no type, so it is no stream of this API")
		}
		want := hearStream(t, recorded, framed(events))
		for _, caller := range apis {
			if caller == recorded {
				continue
			}
			_, reply := write(t, caller, smallest[caller], generic(recorded))
			got := hearStream(t, caller, streamed(t, reply, recorded, events...))
			if want.Input == 0 { // the recording did not ask for usage, so the caller gets an estimate
				got.Output = 0
			}
			sameAnswer(t, caller, got, want)
		}
	})
}

func TestRecordedRequestsAreAcceptedOrRefusedByName(t *testing.T) {
	eachRecording(t, "*request.json", func(t *testing.T, recorded api.Endpoint, body string) {
		for _, v := range vendors {
			if v.target.API == recorded {
				continue
			}
			written, _, err := try(recorded, body, v.target)
			if unsupported, ok := errors.AsType[*translate.Unsupported](err); ok {
				field, _, _ := strings.Cut(unsupported.Field, "[")
				equal(t, "the request has "+field, gjson.Get(body, field).Exists(), true)
				t.Logf("%s: %v", v.target.Model, err)
				continue
			}
			must(t, err)
			v.start().call(t, written)
		}
	})
}
