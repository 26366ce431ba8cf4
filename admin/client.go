package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/work"
)

const addressHint = "give the admin address of a running Sluice with --admin or SLUICE_ADMIN_LISTEN"

// Client calls the admin API. Its errors are fit to print on a terminal.
type Client struct {
	base  string
	token string
}

// NewClient takes a URL, or a listening address such as 127.0.0.1:8081 or :8081.
func NewClient(address, token string) (*Client, error) {
	if strings.EqualFold(address, "off") {
		return nil, errors.New("the admin port is off: " + addressHint)
	}
	full := address
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("%q is neither host:port nor an http or https URL: %s", address, addressHint)
	}
	if host := u.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}
	return &Client{base.String(), strings.TrimSpace(token)}, nil
}

// Status returns the state of the whole system.
func (c *Client) Status(ctx context.Context) (overview.Status, error) {
	return send[overview.Status](ctx, c, http.MethodGet, "status", nil)
}

// Usage returns a report of all usage.
func (c *Client) Usage(ctx context.Context, by []string, from, to string) (Usage, error) {
	return c.QueryUsage(ctx, UsageQuery{By: by, From: from, To: to})
}

// QueryUsage returns a report, which may be of one key or team.
func (c *Client) QueryUsage(ctx context.Context, q UsageQuery) (Usage, error) {
	query := url.Values{"by": q.By, "from": {q.From}, "to": {q.To}, "key": {q.Key}, "team": {q.Team}}
	return send[Usage](ctx, c, http.MethodGet, "usage?"+query.Encode(), nil)
}

// Adjust books a correction to spend.
func (c *Client) Adjust(ctx context.Context, a Adjustment) (BookedAdjustment, error) {
	return post[BookedAdjustment](ctx, c, "spend/adjust", a)
}

// Pause holds back the jobs of a model, a key or a user.
func (c *Client) Pause(ctx context.Context, pause Pause) (Paused, error) {
	if !pause.Cancel {
		return post[Paused](ctx, c, "pause", pause)
	}
	data, _ := json.Marshal(pause) // it is strings and a flag
	return sendLong[Paused](ctx, c, http.MethodPost, "pause", bytes.NewReader(data))
}

// Resume ends a pause.
func (c *Client) Resume(ctx context.Context, selector work.Selector) (work.Selector, error) {
	return post[work.Selector](ctx, c, "resume", selector)
}

// Keys lists the policy's keys and the created ones.
func (c *Client) Keys(ctx context.Context) (KeyList, error) {
	return send[KeyList](ctx, c, http.MethodGet, "keys", nil)
}

// CreateKey makes a key. Its secret cannot be had again.
func (c *Client) CreateKey(ctx context.Context, key Key) (CreatedKey, error) {
	return post[CreatedKey](ctx, c, "keys", key)
}

// RevokeKey ends a created key.
func (c *Client) RevokeKey(ctx context.Context, name string) (RevokedKey, error) {
	return send[RevokedKey](ctx, c, http.MethodDelete, keyPath(name), nil)
}

// UpdateKey changes some settings of a created key, and returns them all.
func (c *Client) UpdateKey(ctx context.Context, name string, update KeyUpdate) (ListedKey, error) {
	return sendJSON[ListedKey](ctx, c, http.MethodPatch, keyPath(name), update)
}

// RotateKey gives a created key a new secret, which cannot be had again.
func (c *Client) RotateKey(ctx context.Context, name string, rotation Rotation) (RotatedKey, error) {
	return post[RotatedKey](ctx, c, keyPath(name)+"/rotate", rotation)
}

// Teams lists the policy's teams and the created ones.
func (c *Client) Teams(ctx context.Context) (TeamList, error) {
	return send[TeamList](ctx, c, http.MethodGet, "teams", nil)
}

// CreateTeam makes a team.
func (c *Client) CreateTeam(ctx context.Context, team Team) (ListedTeam, error) {
	return post[ListedTeam](ctx, c, "teams", team)
}

// UpdateTeam changes some budgets of a created team.
func (c *Client) UpdateTeam(ctx context.Context, name string, update TeamUpdate) (ListedTeam, error) {
	return sendJSON[ListedTeam](ctx, c, http.MethodPatch, teamPath(name), update)
}

// RemoveTeam removes a created team that has no keys.
func (c *Client) RemoveTeam(ctx context.Context, name string) (RemovedTeam, error) {
	return send[RemovedTeam](ctx, c, http.MethodDelete, teamPath(name), nil)
}

func keyPath(name string) string  { return "keys/" + pathSegment(name) }
func teamPath(name string) string { return "teams/" + pathSegment(name) }

func pathSegment(name string) string {
	return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") // or the name .. would be read as a path
}

// DismissLosses ends the notices of lost data.
func (c *Client) DismissLosses(ctx context.Context) (Dismissed, error) {
	return send[Dismissed](ctx, c, http.MethodDelete, "losses", nil)
}

func post[Answer, Body any](ctx context.Context, c *Client, path string, body Body) (Answer, error) {
	return sendJSON[Answer](ctx, c, http.MethodPost, path, body)
}

func sendJSON[Answer, Body any](ctx context.Context, c *Client, method, path string, body Body) (answer Answer, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return answer, fmt.Errorf("encode the request: %w", err)
	}
	return send[Answer](ctx, c, method, path, bytes.NewReader(data))
}

func send[Answer any](ctx context.Context, c *Client, method, path string, body io.Reader) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+5*time.Second)
	defer cancel()
	return sendLong[Answer](ctx, c, method, path, body)
}

// sendLong is send with no time limit, for work that takes as long as the store is large.
func sendLong[Answer any](ctx context.Context, c *Client, method, path string, body io.Reader) (answer Answer, err error) {
	response, err := c.open(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, c.notSluice(response)
	}
	return answer, nil
}

// open returns a response that reports success, whose body the caller must close.
func (c *Client) open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+"/admin/v1/"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice-cli")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("nothing answers at %s (%w): start sluice serve, or %s", c.base, cmp.Or(errors.Unwrap(err), err), addressHint)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	var failure errorBody
	if json.NewDecoder(response.Body).Decode(&failure) == nil && failure.Error != nil && failure.Error.Code != apierror.RouteNotFound {
		return nil, apierror.Newf(failure.Error.Code, "%s", human.Escape(failure.Error.Message))
	}
	return nil, c.notSluice(response)
}

func (c *Client) notSluice(response *http.Response) error {
	return fmt.Errorf("%s does not answer as Sluice's admin API does (HTTP %d): %s", c.base, response.StatusCode, addressHint)
}
