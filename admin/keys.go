package admin

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// Key is a key's settings as the API takes and shows them. All but Name may be left out.
// Only its money differs from what is stored: each amount is in US dollars, and hides the embedded field of that name.
type Key struct {
	control.KeyJSON

	DailyBudget   float64 `json:"daily_budget,omitempty"`
	MonthlyBudget float64 `json:"monthly_budget,omitempty"`
}

func keyInDollars(key policy.Key) Key {
	return Key{KeyJSON: control.KeyJSON(key), DailyBudget: key.DailyBudget.USD(), MonthlyBudget: key.MonthlyBudget.USD()}
}

func (k Key) policyKey() (key policy.Key, err error) {
	key = policy.Key(k.KeyJSON)
	key.DailyBudget, err = exactMoney("daily_budget", k.DailyBudget)
	if err != nil {
		return key, err
	}
	key.MonthlyBudget, err = exactMoney("monthly_budget", k.MonthlyBudget)
	return key, err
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
}

// ListedKey is a key that exists. Neither its secret nor its hash is ever listed.
type ListedKey struct {
	Key

	Source  control.Source `json:"source"`
	Created time.Time      `json:"created_at,omitzero"`
	Paused  bool           `json:"paused"`
	// Shadowed marks a created key that does not work, because the policy file has one of the same name.
	Shadowed bool `json:"shadowed,omitempty"`
}

// CreatedKey is the only answer that carries a secret.
type CreatedKey struct {
	Name   string `json:"name"`
	Secret string `json:"key"`
	// First says that the API needed no key until now.
	First bool `json:"first,omitempty"`
}

// RevokedKey names a key that is gone.
type RevokedKey struct {
	Name string `json:"name"`
}

func (s *Server) listKeys(*http.Request) (KeyList, error) {
	list, pauses := KeyList{Keys: []ListedKey{}}, s.cfg.Control.State().Pauses
	for _, k := range s.cfg.Control.Keys() {
		list.Keys = append(list.Keys, ListedKey{
			Key: keyInDollars(k.Key), Source: k.Source, Created: k.Created, Shadowed: k.Shadowed,
			Paused: slices.Contains(pauses, work.Selector{Key: k.Name}),
		})
	}
	return list, nil
}

func (s *Server) createKey(r *http.Request) (CreatedKey, error) {
	body, err := readJSON[Key](r)
	if err != nil {
		return CreatedKey{}, err
	}
	key, err := body.policyKey()
	if err != nil {
		return CreatedKey{}, err
	}
	first := s.cfg.Control.State().Keyless
	secret, err := s.cfg.Control.CreateKey(r.Context(), key)
	if err != nil {
		return CreatedKey{}, err
	}
	s.cfg.Log.Info("created a key", "name", key.Name)
	return CreatedKey{Name: key.Name, Secret: secret, First: first}, nil
}

func (s *Server) revokeKey(r *http.Request) (RevokedKey, error) {
	name := r.PathValue("name")
	if err := s.cfg.Control.RevokeKey(r.Context(), name); err != nil {
		return RevokedKey{}, err
	}
	s.cfg.Log.Info("revoked a key", "name", name)
	return RevokedKey{name}, nil
}
