package submit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
)

// A request is one line of the input.
type request struct {
	customID string // empty for a bare body
	endpoint api.Endpoint
	body     []byte // compacted, so that respacing a line does not make it a new request
}

func (r request) path() string { return r.endpoint.Spec().Path }

// content is a part of the ids in output files, so what goes into it must not change.
func (r request) content() digest { return digestOf([]byte(r.customID), []byte(r.path()), r.body) }

// A digest identifies a request by what it asks, not by where it is in the file.
type digest [16]byte

func digestOf(parts ...[]byte) digest {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		hash.Write(part)
	}
	return digest(hash.Sum(nil))
}

// errNotJSONLines is a fault of the whole file, which later lines would only repeat.
var errNotJSONLines = errors.New("the file is not JSON Lines")

// parseRequest reads a line, which is a request's body or a line of an OpenAI batch file.
func parseRequest(text []byte, defaultEndpoint api.Endpoint) (request, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return request{}, fmt.Errorf("%w: it is not UTF-8 text; save it as UTF-8", errNotJSONLines)
	case text[0] == '[':
		return request{}, fmt.Errorf("%w: a JSON array starts here; put one request on each line, as `jq -c '.[]'` does", errNotJSONLines)
	case string(text) == "{":
		return request{}, fmt.Errorf("%w: an object is pretty-printed over several lines; put each on one, as `jq -c .` does", errNotJSONLines)
	case err != nil && bytes.Contains(text, []byte("}\r{")):
		return request{}, fmt.Errorf("%w: its lines end in CR alone; save it with LF or CRLF", errNotJSONLines)
	case err != nil:
		return request{}, fmt.Errorf("not JSON (%w): each line must be one whole object", err)
	case text[0] != '{':
		return request{}, errors.New("not a JSON object: each line must be a request's body or a batch line")
	}
	req := request{endpoint: cmp.Or(defaultEndpoint, api.Chat), body: compact.Bytes()}
	fields := fieldsOf(req.body)
	if fields["body"].Exists() || fields["custom_id"].Exists() || fields["url"].Exists() {
		if err := req.unwrap(fields); err != nil {
			return request{}, err
		}
		fields = fieldsOf(req.body)
	}
	return req, req.check(fields)
}

func fieldsOf(object []byte) map[string]gjson.Result { return gjson.ParseBytes(object).Map() }

// unwrap reads a line in the form of OpenAI's batch input.
func (r *request) unwrap(fields map[string]gjson.Result) error {
	id, method, body := fields["custom_id"], fields["method"], fields["body"]
	switch {
	case !body.IsObject():
		return errors.New(`a batch line needs its request as an object under "body"`)
	case id.Type == gjson.JSON || len(id.Raw) > maxCustomID:
		return errors.New("custom_id must be a string of at most 1 KiB")
	case method.Exists() && !strings.EqualFold(method.Str, "POST"):
		return fmt.Errorf("method %.20q is not POST", method.String())
	}
	r.customID, r.body = strings.Clone(id.String()), []byte(body.Raw)
	if url := fields["url"]; url.Exists() {
		endpoint, err := parseEndpoint(url.String())
		if err != nil {
			return fmt.Errorf("url %w", err)
		}
		r.endpoint = endpoint
	}
	return nil
}

var neededField = map[api.Endpoint]string{
	api.Embeddings: "input", api.Moderations: "input", api.Completions: "prompt", api.Rerank: "documents",
}

// check catches the usual mistakes before anything is sent. The gateway checks the rest.
func (r *request) check(fields map[string]gjson.Result) error {
	switch needed := neededField[r.endpoint]; {
	case fields["stream"].Bool():
		return errors.New(`a batch cannot stream: remove "stream": true`)
	case needed != "" && !fields[needed].Exists():
		return fmt.Errorf("a request to %s needs %q", r.path(), needed)
	case (r.endpoint == api.Chat || r.endpoint == api.Messages) && !fields["messages"].IsArray():
		return fmt.Errorf(`a request to %s needs a list of "messages"; for another API, give --endpoint or a url`, r.path())
	default:
		return nil
	}
}

// parseEndpoint takes a path, with or without /v1 (Azure's batch files leave it out).
func parseEndpoint(name string) (api.Endpoint, error) {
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
