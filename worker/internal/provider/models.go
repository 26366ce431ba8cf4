package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/dialect"
	"github.com/sluice/sluice/pkg/policy"
)

// maxModelPages bounds a listing that never ends.
const maxModelPages = 50

// Models returns the models that a provider lists.
func (c *Client) Models(ctx context.Context, p *policy.Provider) ([]api.ListedModel, error) {
	var models []api.ListedModel
	var query url.Values
	for range maxModelPages {
		page, err := c.modelPage(ctx, p, query)
		if err != nil {
			return nil, fmt.Errorf("list the models of provider %q: %s", p.Name, safeMessage(p, err.Error()))
		}
		for _, entry := range page.Get("data").Array() {
			if model := listedModel(entry); model.ID != "" {
				models = append(models, model)
			}
		}
		last := page.Get("last_id").Str
		if !page.Get("has_more").Bool() || last == query.Get("after_id") {
			break
		}
		query = url.Values{"after_id": {last}}
	}
	return models, nil
}

func listedModel(entry gjson.Result) (model api.ListedModel) {
	_ = json.Unmarshal([]byte(entry.Raw), &model) // a field of another type is left out, and the rest are read
	if created, err := time.Parse(time.RFC3339, entry.Get("created_at").Str); err == nil {
		model.Created = created.Unix()
	}
	return model
}

func (c *Client) modelPage(ctx context.Context, p *policy.Provider, query url.Values) (gjson.Result, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address(p, "/models", query), nil)
	if err != nil {
		return gjson.Result{}, badURL(p)
	}
	var dialects []dialect.Provider
	for _, spoken := range p.APIs {
		d, err := dialect.ForProvider(api.Endpoint(spoken))
		if err != nil {
			return gjson.Result{}, err
		}
		dialects = append(dialects, d)
	}
	req.Header = header(p, nil, dialects...)
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return gjson.Result{}, fmt.Errorf("status %d", resp.StatusCode)
	}
	body, err := readAll(resp.Body, resp.ContentLength)
	if err != nil {
		return gjson.Result{}, err
	}
	page := gjson.ParseBytes(body)
	if !page.Get("data").Exists() {
		return page, errors.New("the answer is not a list of models; check the provider's url")
	}
	return page, nil
}
