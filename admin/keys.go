package admin

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Key is a key's settings as the API takes and shows them. All but Name may be left out.
// The fields here differ from what is stored, and hide the embedded ones of their names. Amounts are in US dollars.
type Key struct {
	control.KeyJSON

	DailyBudget   float64 `json:"daily_budget,omitempty"`
	MonthlyBudget float64 `json:"monthly_budget,omitempty"`
	// Expires is shown as an RFC 3339 time. It may also be given as a date, as a duration from now, or as "never".
	Expires string `json:"expires,omitempty"`
}

func (k Key) policyKey(p *policy.Policy) (key policy.Key, err error) {
	key = policy.Key(k.KeyJSON)
	key.Expires, err = parseExpiry(p, k.Expires)
	if err != nil {
		return key, err
	}
	key.DailyBudget, err = exactMoney("daily_budget", k.DailyBudget)
	if err != nil {
		return key, err
	}
	key.MonthlyBudget, err = exactMoney("monthly_budget", k.MonthlyBudget)
	return key, err
}

func parseExpiry(p *policy.Policy, text string) (time.Time, error) {
	if text == "" || text == "never" {
		return time.Time{}, nil
	}
	// A bare number may be a year or a Unix time, so a duration needs its unit.
	if life, err := policy.ParseDuration(text); err == nil && life > 0 && strings.ContainsFunc(text, unicode.IsLetter) {
		return time.Now().Add(life).UTC().Round(time.Second), nil
	}
	at, err := p.ParseExpiry(text)
	if err != nil {
		return at, apierror.Newf(apierror.InvalidRequest, "expires %.60q %v, or a time from now such as 30d", text, err)
	}
	return at, nil
}

// exactMoney converts by way of the decimal digits, since multiplying a float would turn 0.07 into slightly more.
func exactMoney(setting string, dollars float64) (policy.Money, error) {
	amount, err := policy.ParseMoney(strconv.FormatFloat(dollars, 'f', -1, 64))
	if err != nil {
		return 0, apierror.Newf(apierror.InvalidRequest, "%s %v %v", setting, dollars, err)
	}
	return amount, nil
}

// KeyList is every key, by name.
type KeyList struct {
	Keys []ListedKey `json:"keys"`
	// Tiers are those that a key may have.
	Tiers []string `json:"tiers"`
	// Keyless says that the API needs no key, until the first is created.
	Keyless bool `json:"keyless,omitempty"`
}

// ListedKey is a key that exists. Neither its secret nor its hash is ever listed.
type ListedKey struct {
	Key

	Source  control.Source `json:"source"`
	Created time.Time      `json:"created_at,omitzero"`
	Paused  bool           `json:"paused"`
	Blocked bool           `json:"blocked,omitempty"` // the pause also refuses new calls
	Expired bool           `json:"expired,omitempty"`
	// OverlapEnds is set while the secret before the last rotation still works.
	OverlapEnds time.Time `json:"overlap_ends_at,omitzero"`
	// Shadowed marks a created key that does not work, because the policy file has one of the same name.
	Shadowed bool `json:"shadowed,omitempty"`
}

func (s *Server) listKeys(*http.Request) (KeyList, error) {
	state := s.cfg.Control.State()
	list := KeyList{Keys: []ListedKey{}, Tiers: slices.Sorted(maps.Keys(state.Policy.Tiers)), Keyless: state.Keyless}
	for _, k := range s.cfg.Control.Keys() {
		list.Keys = append(list.Keys, listed(state, k))
	}
	return list, nil
}

func listed(state *control.State, k control.KeyInfo) ListedKey {
	now := time.Now()
	shown := ListedKey{
		Key:    Key{KeyJSON: control.KeyJSON(k.Key), DailyBudget: k.DailyBudget.USD(), MonthlyBudget: k.MonthlyBudget.USD()},
		Source: k.Source, Created: k.Created, Shadowed: k.Shadowed, Expired: k.Expired(now),
		Paused:  slices.Contains(state.Pauses, work.Selector{Key: k.Name}),
		Blocked: slices.Contains(state.Blocks, work.Selector{Key: k.Name}),
	}
	if !k.Expires.IsZero() {
		shown.Expires = k.Expires.In(state.Policy.Budget.Timezone).Format(time.RFC3339)
	}
	if now.Before(k.OverlapEnds) {
		shown.OverlapEnds = k.OverlapEnds
	}
	return shown
}
