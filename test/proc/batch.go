package proc

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// BatchFile returns the input of a batch that has a chat request for each message, with that as its custom_id.
func BatchFile(model string, messages []string) string {
	var file strings.Builder
	for _, message := range messages {
		fmt.Fprintf(&file, `{"custom_id":%q,"method":"POST","url":%q,"body":%s}`+"\n", message, ChatPath, Chat(model, message))
	}
	return file.String()
}

// Upload stores the input of a batch.
func (c Caller) Upload(ctx context.Context, content string) Reply {
	const boundary, part = "end-of-part", "--end-of-part\r\nContent-Disposition: form-data; name="
	form := part + "purpose\r\n\r\nbatch\r\n" + part + "file; filename=input.jsonl\r\n\r\n" + content + "\r\n--" + boundary + "--\r\n"
	return c.With("Content-Type", "multipart/form-data; boundary="+boundary).Do(ctx, http.MethodPost, "/v1/files", form)
}

// CreateBatch makes a batch of an uploaded file.
func (c Caller) CreateBatch(ctx context.Context, file string) Reply {
	return c.Do(ctx, http.MethodPost, "/v1/batches", fmt.Sprintf(`{"input_file_id":%q,"endpoint":%q,"completion_window":"24h"}`, file, ChatPath))
}

// StartBatch uploads a file, and returns the id of its batch.
func (c Caller) StartBatch(t testing.TB, content string) string {
	t.Helper()
	reply := c.Upload(t.Context(), content)
	if reply.Status == http.StatusOK {
		reply = c.CreateBatch(t.Context(), reply.Field("id"))
	}
	if reply.Status != http.StatusOK {
		t.Fatalf("start a batch: %v", reply)
	}
	return reply.Field("id")
}

// WantAnswered waits for a batch to complete, and checks that its output has each custom_id once, and nothing else.
func (c Caller) WantAnswered(t testing.TB, id string, customIDs []string) {
	t.Helper()
	var batch Reply
	Await(t, id+" to complete", func() bool {
		batch = c.Get(t.Context(), "/v1/batches/"+id)
		return batch.Field("status") == "completed"
	})
	lines := map[string]int{}
	for line := range strings.Lines(string(c.Get(t.Context(), "/v1/files/"+batch.Field("output_file_id")+"/content").Body)) {
		lines[gjson.Get(line, "custom_id").Str]++
	}
	if len(lines) != len(customIDs) || batch.Field("error_file_id") != "" {
		t.Fatalf("%d of %d lines were answered: %s", len(lines), len(customIDs), batch.Body)
	}
	for _, customID := range customIDs {
		if lines[customID] != 1 {
			t.Errorf("%s is %d times in the output of %s", customID, lines[customID], id)
		}
	}
}
