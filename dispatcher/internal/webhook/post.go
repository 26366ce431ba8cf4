package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/version"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	postTimeout   = 15 * time.Second
	maxRetryAfter = 10 * time.Minute
	// maxAnswerBytes bounds the headers of a receiver's answer, and how much of its body is read to keep the connection.
	maxAnswerBytes = 64 << 10
)

// payload is an event in OpenAI's form. It names what has ended, and carries no result.
type payload struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Type      string `json:"type"`
	CreatedAt int64  `json:"created_at"`
	Data      struct {
		ID   string `json:"id"`
		User string `json:"user,omitempty"`
	} `json:"data"`
}

// refusal is a receiver's answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	if r.status/100 == 3 {
		return fmt.Sprintf("status %d, and redirects are not followed", r.status)
	}
	return fmt.Sprintf("status %d", r.status) // not the body, which may repeat the address
}

func newClient() *http.Client {
	return &http.Client{
		Timeout: postTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxResponseHeaderBytes: maxAnswerBytes, DisableCompression: true,
			MaxIdleConns: 4 * maxKeyAttempts, MaxIdleConnsPerHost: maxKeyAttempts, IdleConnTimeout: 30 * time.Second,
			// A connection goes on being made after its request has timed out.
			DialContext: (&net.Dialer{Timeout: postTimeout}).DialContext, TLSHandshakeTimeout: postTimeout,
		},
		// Only the operator says where events go.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post makes one attempt to deliver an event. Its error never holds the address, which may be a credential.
func post(ctx context.Context, client *http.Client, to policy.Webhook, event store.StoredEvent, now time.Time) error {
	message := payload{ID: event.ID(), Object: "event", Type: event.Type, CreatedAt: event.Stored.Unix()}
	message.Data.ID = event.Object
	if event.Job != nil {
		message.Data.User = event.Job.User
	}
	body, _ := json.Marshal(message) // strings and a number
	key, err := to.SigningKey()
	if err != nil {
		return fmt.Errorf("its secret %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("its url is not a web address")
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice/"+version.String())
	request.Header.Set("Webhook-Id", message.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(key, message.ID, timestamp, body))
	request.Header["Idempotency-Key"] = nil // is not sent, and lets net/http repeat the request if an idle connection was closed

	answer, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(io.Discard, answer.Body, maxAnswerBytes) // the status alone decides
	if answer.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{answer.StatusCode, retryAfter(answer.Header.Get("Retry-After"), now)}
}

// sign returns the signature that Standard Webhooks calls v1.
func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// retryAfter reads the header as a date or as seconds. Anything else asks for no wait.
func retryAfter(text string, now time.Time) time.Duration {
	if at, err := http.ParseTime(text); err == nil {
		return min(at.Sub(now), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(text, 10, 32)
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
