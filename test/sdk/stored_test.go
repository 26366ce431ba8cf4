package sdk

import (
	"errors"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestOpenAIRetrievesCompactsAndDeletesAResponse(t *testing.T) {
	t.Parallel()
	provider, url := nodetest.Provider(t, simulator.Config{Account: "a"})
	sluice := nodetest.Start(t, nodetest.Policy(t, nodetest.OpenPolicy, url))
	client, ctx := openai.NewClient(option.WithBaseURL(sluice.APIURL+"/v1"), option.WithAPIKey("unused")), t.Context()
	made, err := client.Responses.New(ctx, responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}})
	must(t, err)

	got, err := client.Responses.Get(ctx, made.ID, responses.ResponseGetParams{Include: []responses.ResponseIncludable{"reasoning.encrypted_content"}})
	must(t, err)
	equal(t, "the text", got.OutputText(), provider.Text())

	stream := client.Responses.GetStreaming(ctx, made.ID, responses.ResponseGetParams{})
	if stream.Next() || stream.Err() == nil {
		t.Error("a retrieval as a stream raised no error")
	}

	compacted, err := client.Responses.Compact(ctx, responses.ResponseCompactParams{Model: "m", PreviousResponseID: openai.String(made.ID)})
	must(t, err)
	equal(t, "the item", compacted.Output[0].Type, "compaction")

	must(t, client.Responses.Delete(ctx, made.ID))
	_, err = client.Responses.Get(ctx, made.ID, responses.ResponseGetParams{})
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.StatusCode != http.StatusNotFound {
		t.Errorf("a deleted response gave %v", err)
	}
}
