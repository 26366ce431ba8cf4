package submit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLine     = 64 << 20
	maxRequests = 1_000_000
	maxCustomID = 1024
	maxReported = 10 // bad lines
)

const (
	chatPath       = "/v1/chat/completions"
	responsesPath  = "/v1/responses"
	embeddingsPath = "/v1/embeddings"
	messagesPath   = "/v1/messages"
)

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

// A request is one line of the input.
type request struct {
	customID string // empty for a bare body
	path     string
	body     []byte // compacted, so that respacing a line does not make it a new request
}

func (r request) content() digest { return digestOf([]byte(r.customID), []byte(r.path), r.body) }

// An item is what is kept in memory of a request.
type item struct {
	line    int
	content digest
	id      digest // tells apart lines of the same content
	bare    bool
}

// survey checks the whole input and lists its requests.
func survey(ctx context.Context, o Options) ([]item, error) {
	var (
		items     []item
		problems  []error
		repeats   = map[digest]int{}
		customIDs = map[digest]int{}
	)
	for l, err := range lines(o.Input) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		req, err := parseRequest(l.text, o.Endpoint)
		if err == nil && req.customID != "" {
			id := digestOf([]byte(req.customID))
			if first, taken := customIDs[id]; taken {
				err = fmt.Errorf("custom_id %q is already on line %d: give each line its own", req.customID, first)
			} else {
				customIDs[id] = l.number
			}
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s, line %d: %w", o.Input, l.number, err))
			if len(problems) == maxReported || errors.Is(err, errNotJSONLines) {
				break
			}
			continue
		}
		if len(items) == maxRequests {
			return nil, fmt.Errorf("%s has more than %d requests: split it", o.Input, maxRequests)
		}
		content := req.content()
		repeats[content]++
		id := digestOf(content[:], fmt.Append(nil, repeats[content]), []byte(o.Run))
		items = append(items, item{line: l.number, content: content, id: id, bare: req.customID == ""})
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("nothing was sent:\n%w", errors.Join(problems...))
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s has no requests: put one JSON object on each line", o.Input)
	}
	return items, nil
}

type line struct {
	number int
	text   []byte // valid until the next line is read
}

// lines yields the lines of a file that are not blank.
func lines(path string) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer file.Close()
		scanner := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		number := 1
		for ; scanner.Scan(); number++ {
			if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 && !yield(line{number, text}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, fmt.Errorf("%s, line %d: longer than 64 MiB: put one request on each line", path, number))
		} else if err != nil {
			yield(line{}, err)
		}
	}
}

// errNotJSONLines is a fault of the whole file, which later lines would only repeat.
var errNotJSONLines = errors.New("the file is not JSON Lines")

func parseRequest(text []byte, barePath string) (request, error) {
	var compact bytes.Buffer
	switch err := json.Compact(&compact, text); {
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
	req := request{path: cmp.Or(barePath, chatPath), body: compact.Bytes()}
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
		path, err := endpointPath(url.String())
		if err != nil {
			return fmt.Errorf("url %w", err)
		}
		r.path = path
	}
	return nil
}

func (r *request) check(fields map[string]gjson.Result) error {
	switch {
	case fields["stream"].Bool():
		return errors.New(`a batch cannot stream: remove "stream": true`)
	case r.path == embeddingsPath && !fields["input"].Exists():
		return errors.New(`a request to /v1/embeddings needs "input"`)
	case (r.path == chatPath || r.path == messagesPath) && !fields["messages"].IsArray():
		return fmt.Errorf(`a request to %s needs a list of "messages"; for another API, give --endpoint or a url`, r.path)
	default:
		return nil
	}
}

// endpointPath takes a path with or without /v1, as in Azure's batch files, or just its first word.
func endpointPath(name string) (string, error) {
	path := "/v1/" + strings.TrimPrefix(strings.Trim(name, "/"), "v1/")
	if path == "/v1/chat" {
		path = chatPath
	}
	known := []string{chatPath, responsesPath, embeddingsPath, messagesPath}
	if !slices.Contains(known, path) {
		return "", fmt.Errorf("%.80q is not one of %s", name, strings.Join(known, ", "))
	}
	return path, nil
}
