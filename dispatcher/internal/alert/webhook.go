package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const maxRetryAfter = 10 * time.Minute

var client = &http.Client{
	Timeout: 10 * time.Second,
	// A redirect would turn the POST into a GET, whose success means nothing.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// payload is a Slack message with all formatting turned off.
type payload struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// textOnly is a message for a webhook that refuses Slack's other fields, as Google Chat's does.
type textOnly struct {
	Text string `json:"text"`
}

// failure is why a message was not delivered. Its cause never holds the URL, which is a credential.
type failure struct {
	cause      error
	status     int // 0 if there was no answer
	lasting    bool
	retryAfter time.Duration
}

// send posts a message, if there is a webhook.
func send(ctx context.Context, webhook, text string) *failure {
	if webhook == "" {
		return nil
	}
	failed := postJSON(ctx, webhook, payload{Text: text})
	if failed != nil && (failed.status == http.StatusBadRequest || failed.status == http.StatusUnprocessableEntity) {
		return postJSON(ctx, webhook, textOnly{text})
	}
	return failed
}

func postJSON[M payload | textOnly](ctx context.Context, webhook string, message M) *failure {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(message); err != nil {
		return &failure{cause: err, lasting: true}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook, &body)
	if err != nil {
		return &failure{cause: errors.New("it is not a URL"), lasting: true}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // alerts are too rare to keep a connection for
	resp, err := client.Do(req)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return &failure{cause: err}
	}
	defer resp.Body.Close()
	status := resp.StatusCode
	if status < http.StatusMultipleChoices {
		return nil
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32) // 0 leaves it to the backoff
	return &failure{
		cause:      fmt.Errorf("status %d", status), // not the body, which may repeat the URL
		status:     status,
		lasting:    status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout,
		retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter),
	}
}
