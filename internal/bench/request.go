package bench

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const (
	// Each prompt starts with its call's number, so that no provider answers it from a cache.
	numberWidth = 10
	filler      = " Say in a few words how a lock lets a boat down a river."
)

// request is a plan's HTTP request, written once but for the user and the call's number.
type request struct {
	head    []byte // the headers that never change
	opening []byte // from the end of the headers to the prompt's number
	rest    []byte // the body after it
	users   int
	prefix  string
}

func newRequest(p Plan, endpoint *url.URL) request {
	model, _ := json.Marshal(p.Model) // a string always encodes
	body := fmt.Appendf(nil, `{"model":%s,`, model)
	if p.Stream {
		body = append(body, `"stream":true,`...)
	}
	if p.MaxTokens > 0 {
		body = fmt.Appendf(body, `"max_tokens":%d,`, p.MaxTokens)
	}
	body = append(body, `"messages":[{"role":"user","content":"`...)
	size := max(0, p.PromptBytes-numberWidth)
	rest := strings.Repeat(filler, size/len(filler)+1)[:size] + `"}]}`

	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: sluice-bench\r\nContent-Type: application/json\r\nContent-Length: %d\r\n",
		endpoint.RequestURI(), endpoint.Host, len(body)+numberWidth+len(rest))
	if p.Key != "" {
		head = fmt.Appendf(head, "Authorization: Bearer %s\r\n", p.Key)
	}
	if p.Async {
		head = append(head, "Prefer: respond-async\r\n"...)
	}
	return request{head: head, opening: append([]byte("\r\n"), body...), rest: []byte(rest), users: p.Users, prefix: p.UserPrefix}
}

// appendStart appends all of a call's request that comes before r.rest.
func (r *request) appendStart(dst []byte, call int) []byte {
	dst = append(dst, r.head...)
	if r.users > 0 {
		dst = append(append(dst, "X-User-Id: "...), r.prefix...)
		if r.users > 1 {
			dst = strconv.AppendInt(append(dst, '-'), int64(call%r.users), 10)
		}
		dst = append(dst, "\r\n"...)
	}
	return fmt.Appendf(append(dst, r.opening...), "%0*d", numberWidth, call)
}
