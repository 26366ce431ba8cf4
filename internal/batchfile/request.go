package batchfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
)

const maxCustomID = 1024

// A Request is what one line asks for.
type Request struct {
	CustomID string // empty for a bare body
	Endpoint api.Endpoint
	Body     []byte // compacted, so that respacing a line does not make it a new request
}

// Parse reads a line, which is a request's body or a line of an OpenAI batch file.
// One that names no url is for defaultEndpoint, or else for chat.
func Parse(text []byte, defaultEndpoint api.Endpoint) (Request, *Fault) {
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return Request{}, notJSONLines("it is not UTF-8 text; save it as UTF-8")
	case text[0] == '[':
		return Request{}, notJSONLines("a JSON array starts here; put one request on each line, as `jq -c '.[]'` does")
	case string(text) == "{":
		return Request{}, notJSONLines("an object is pretty-printed over several lines; put each on one, as `jq -c .` does")
	case err != nil && bytes.Contains(text, []byte("}\r{")):
		return Request{}, notJSONLines("its lines end in CR alone; save it with LF or CRLF")
	case err != nil:
		return Request{}, faultf(NotJSON, "not JSON (%v): each line must be one whole object", err)
	case text[0] != '{':
		return Request{}, faultf(NotJSON, "not a JSON object: each line must be a request's body or a batch line")
	}
	req := Request{Endpoint: cmp.Or(defaultEndpoint, api.Chat), Body: compact.Bytes()}
	fields := fieldsOf(req.Body)
	if fields["body"].Exists() || fields["custom_id"].Exists() || fields["url"].Exists() {
		if fault := req.unwrap(fields); fault != nil {
			return Request{}, fault
		}
		fields = fieldsOf(req.Body)
	}
	return req, req.check(fields)
}

func notJSONLines(why string) *Fault {
	return &Fault{Code: NotJSON, Message: "the file is not JSON Lines: " + why, WholeFile: true}
}

func fieldsOf(object []byte) map[string]gjson.Result { return gjson.ParseBytes(object).Map() }

// unwrap reads a line in the form of OpenAI's batch input.
func (r *Request) unwrap(fields map[string]gjson.Result) *Fault {
	id, method, body := fields["custom_id"], fields["method"], fields["body"]
	switch {
	case !body.IsObject():
		return faultf(BadRequest, `a batch line needs its request as an object under "body"`)
	case id.Type == gjson.JSON || len(id.Raw) > maxCustomID:
		return faultf(BadRequest, "custom_id must be a string of at most 1 KiB")
	case method.Exists() && !strings.EqualFold(method.Str, "POST"):
		return faultf(BadMethod, "method %.20q is not POST", method.String())
	}
	r.CustomID, r.Body = strings.Clone(id.String()), []byte(body.Raw)
	if url := fields["url"]; url.Exists() {
		endpoint, err := ParseEndpoint(url.String())
		if err != nil {
			return faultf(BadURL, "url %v", err)
		}
		r.Endpoint = endpoint
	}
	return nil
}

var neededField = map[api.Endpoint]string{
	api.Embeddings: "input", api.Moderations: "input", api.Completions: "prompt", api.Rerank: "documents",
}

// check catches the usual mistakes before anything is sent. The gateway checks the rest.
func (r *Request) check(fields map[string]gjson.Result) *Fault {
	path := r.Endpoint.Spec().Path
	switch needed := neededField[r.Endpoint]; {
	case fields["stream"].Bool():
		return faultf(BadRequest, `a batch cannot stream: remove "stream": true`)
	case needed != "" && !fields[needed].Exists():
		return faultf(BadRequest, "a request to %s needs %q", path, needed)
	case (r.Endpoint == api.Chat || r.Endpoint == api.Messages) && !fields["messages"].IsArray():
		return faultf(BadRequest, `a request to %s needs a list of "messages"; for another API, give a url, or --endpoint to sluice submit`, path)
	default:
		return nil
	}
}

// ParseEndpoint takes a path, with or without /v1 (Azure's batch files leave it out).
func ParseEndpoint(name string) (api.Endpoint, error) {
	path := "/v1/" + strings.TrimPrefix(strings.Trim(name, "/"), "v1/")
	var known []string
	for _, spec := range api.Main() {
		if slices.Contains(spec.Paths(), path) {
			return spec.Endpoint, nil
		}
		known = append(known, spec.Path)
	}
	return "", fmt.Errorf("%.80q is not one of %s", name, strings.Join(known, ", "))
}
