package api_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/pkg/simulator"
)

// form returns a multipart form of names and values, in their order, and a caller who says that it sends one.
func (c caller) form(fields ...string) (caller, string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for field := range slices.Chunk(fields, 2) {
		if field[0] == "file" {
			must(io.WriteString(must(form.CreateFormFile("file", "née.jsonl")), field[1]))
		} else {
			check(form.WriteField(field[0], field[1]))
		}
	}
	check(form.Close())
	return c.with("Content-Type", form.FormDataContentType()), body.String()
}

func (c caller) upload(fields ...string) answer {
	c, body := c.form(fields...)
	return c.do(http.MethodPost, "/v1/files", body)
}

// putFile uploads a batch's input, and returns its id.
func (c caller) putFile(content string) string {
	c.t.Helper()
	return c.upload("purpose", "batch", "file", content).want(http.StatusOK).json("id").Str
}

func (c caller) deleteFile(id string) answer { return c.do(http.MethodDelete, "/v1/files/"+id, "") }

func TestFilesComeBackWholeAndAreListed(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	content := strings.Repeat("several chunks\x00\xff\r\n", 40_000)
	c, form := g.form("file", content, "expires_after[seconds]", "3600", "purpose", "batch")
	file := c.open(http.MethodPost, "/v1/files", io.MultiReader(strings.NewReader(form))).finish().want(http.StatusOK) // of no stated length
	equal(t, "file", file.json("[bytes,filename,status]").Raw, `[720000,"née.jsonl","processed"]`)
	equal(t, "lifetime", file.json("expires_at").Int()-file.json("created_at").Int(), 3600)

	other := g.join("ingress")
	ids := []string{file.json("id").Str, other.putFile(""), g.putFile("x")}
	equal(t, "content", other.get("/v1/files/"+ids[0]+"/content").want(http.StatusOK).body, content)
	equal(t, "no content", g.get("/v1/files/"+ids[1]+"/content").want(http.StatusOK).body, "")
	equal(t, "deleted", g.deleteFile(ids[1]).json("deleted").Bool(), true)
	other.get("/v1/files/" + ids[1]).wantError(apierror.NotFound)
	for query, want := range map[string]string{
		"limit=1": `[["` + ids[2] + `"],true]`, "after=" + ids[1]: `[["` + ids[0] + `"],false]`,
		"order=asc&after=" + ids[1]: `[["` + ids[2] + `"],false]`, "purpose=batch_output": "[[],false]",
	} {
		equal(t, query, other.get("/v1/files?"+query).json("[data.#.id,has_more]").Raw, want)
	}
}

func TestABadUploadIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel, simulator.Config{})
	content := strings.Repeat("x", 600_000)
	g.do(http.MethodPost, "/v1/files", "{}").wantError(apierror.InvalidRequest, "multipart")
	g.upload("purpose", "batch").wantError(apierror.InvalidRequest, `no "file"`)
	g.upload("file", content, "purpose", "fine-tune").wantError(apierror.InvalidRequest, "purpose")
	g.upload("file", content, "file", "y").wantError(apierror.InvalidRequest, "more than one")
	g.upload("expires_after[seconds]", "soon").wantError(apierror.InvalidRequest, "3600")
	c, form := g.form("purpose", "batch", "file", content)
	c.do(http.MethodPost, "/v1/files", form[:len(form)-100]).wantError(apierror.InvalidRequest, "broke off")
	equal(t, "files", g.get("/v1/files").json("data.#").Int(), 0)
	eventually(t, "no chunk is left", func() bool { return g.stream("FILES").Msgs == 0 })

	silent, unblock := io.Pipe()
	defer unblock.Close()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, g.url+"/v1/files", silent))
	request.ContentLength = 300 << 20
	response, err := g.client.Do(request)
	check(err)
	defer response.Body.Close()
	equal(t, "status before a byte of 300 MB is sent", response.StatusCode, http.StatusRequestEntityTooLarge)
}

func TestFilesCountAgainstTheirKeysRoom(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"queue: {max_bytes: 1MB}\nkeys: [{name: a, key: a-secret}, {name: b, key: b-secret}]", simulator.Config{})
	a, content := g.key("a-secret"), strings.Repeat("x", 500_000)
	first := a.putFile(content)
	refusal := a.upload("purpose", "batch", "file", content).wantError(apierror.QueueFull, "DELETE /v1/files")
	equal(t, "X-Should-Retry", refusal.header.Get("X-Should-Retry"), "false")
	g.key("b-secret").putFile("small")
	a.post(chat("m", "still served")).want(http.StatusOK)
	a.deleteFile(first).want(http.StatusOK)
	a.putFile(content)
}

func TestFilesAndBatchesAreOnlyTheirKeys(t *testing.T) {
	t.Parallel()
	g := start(t, oneModel+"keys: [{name: other, key: other-secret}]", simulator.Config{})
	create := func() caller {
		return g.key(g.admin().do(http.MethodPost, "/admin/v1/keys", `{"name":"night"}`).json("key").Str)
	}
	owner := create()
	g.admin().do(http.MethodPost, "/admin/v1/pause", `{"model":"m"}`).want(http.StatusOK)
	file := owner.putFile(batchLine("m", "private"))
	id := owner.createBatch(batchOf(file, "24h")).want(http.StatusOK).json("id").Str
	g.awaitJobs(1)
	seesNothing := func(c caller) {
		for _, a := range []answer{
			c.get("/v1/files/" + file), c.get("/v1/files/" + file + "/content"), c.deleteFile(file),
			c.batch(id), c.cancelBatch(id), c.createBatch(batchOf(file, "24h")),
		} {
			a.wantError(apierror.NotFound)
		}
		equal(t, "listed", c.get("/v1/files").json("data").Raw+c.get("/v1/batches").json("data").Raw, "[][]")
	}
	seesNothing(g.key("other-secret"))
	g.admin().do(http.MethodDelete, "/admin/v1/keys/night", "")
	seesNothing(create())
	eventually(t, "the revoked key's files are gone", func() bool { return g.stream("FILES").Msgs == 0 })
	g.wantPrompts()
}
