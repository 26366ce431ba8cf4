package sdk

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
)

func TestOpenAIsUsualBatchSteps(t *testing.T) {
	t.Parallel()
	client, ctx := start(t, "").openai, t.Context()
	var requests strings.Builder
	for i := range 3 {
		fmt.Fprintf(&requests, `{"custom_id":"request-%d","method":"POST","url":"/v1/chat/completions","body":{"model":"m","messages":[{"role":"user","content":"hi"}]}}`+"\n", i)
	}
	input, err := client.Files.New(ctx, openai.FileNewParams{
		File: openai.File(strings.NewReader(requests.String()), "requests.jsonl", "application/jsonl"), Purpose: openai.FilePurposeBatch,
		ExpiresAfter: openai.FileNewParamsExpiresAfter{Seconds: 7200},
	})
	must(t, err)
	equal(t, "the file's lifetime", input.ExpiresAt-input.CreatedAt, 7200)
	params := openai.BatchNewParams{
		InputFileID: input.ID, Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: openai.BatchNewParamsCompletionWindow24h,
		Metadata: map[string]string{"job": "nightly"}, OutputExpiresAfter: openai.BatchNewParamsOutputExpiresAfter{Seconds: 3600},
	}
	batch, err := client.Batches.New(ctx, params)
	must(t, err)
	equal(t, "first status", batch.Status, openai.BatchStatusValidating)
	for deadline := time.Now().Add(time.Minute); batch.Status != openai.BatchStatusCompleted && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		batch, err = client.Batches.Get(ctx, batch.ID)
		must(t, err)
	}
	equal(t, "totals", []int64{batch.RequestCounts.Total, batch.RequestCounts.Completed, batch.Usage.InputTokens}, []int64{3, 3, 21})
	equal(t, "metadata", batch.Metadata["job"], "nightly")

	content, err := client.Files.Content(ctx, batch.OutputFileID)
	must(t, err)
	defer content.Body.Close()
	answered := map[string]bool{}
	for lines := json.NewDecoder(content.Body); lines.More(); {
		var line struct {
			CustomID string `json:"custom_id"`
			Response struct {
				Body openai.ChatCompletion `json:"body"`
			} `json:"response"`
		}
		must(t, lines.Decode(&line))
		answered[line.CustomID] = line.Response.Body.Choices[0].Message.Content != ""
	}
	equal(t, "answered", answered, map[string]bool{"request-0": true, "request-1": true, "request-2": true})

	var deleted []string
	files := client.Files.ListAutoPaging(ctx, openai.FileListParams{Limit: openai.Int(1)})
	for files.Next() { // each page goes on after a file that is gone
		gone, err := client.Files.Delete(ctx, files.Current().ID)
		must(t, err)
		deleted = append(deleted, gone.ID)
	}
	must(t, files.Err())
	equal(t, "files", deleted, []string{batch.OutputFileID, input.ID})
	batches := client.Batches.ListAutoPaging(ctx, openai.BatchListParams{Limit: openai.Int(1)})
	equal(t, "one batch is listed", batches.Next() && batches.Current().ID == batch.ID && !batches.Next(), true)
	must(t, batches.Err())
}
