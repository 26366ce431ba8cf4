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

// Key is a key's settings, as in the policy file. All but Name may be left out.
type Key struct {
	Name        string   `json:"name"`
	Tier        string   `json:"tier,omitempty"`
	NamesUsers  bool     `json:"names_users,omitempty"`
	Burst       int      `json:"burst,omitempty"`
	Rate        float64  `json:"rate,omitempty"`
	MaxQueued   int      `json:"max_queued,omitempty"`
	DailyBudget float64  `json:"daily_budget,omitempty"` // US dollars
	Models      []string `json:"models,omitempty"`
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
			Key: Key{
				Name: k.Name, Tier: k.Tier, NamesUsers: k.NamesUsers, Burst: k.Burst, Rate: k.Rate,
				MaxQueued: k.MaxQueued, DailyBudget: k.DailyBudget.USD(), Models: k.Models,
			},
			Source: k.Source, Created: k.Created, Shadowed: k.Shadowed,
			Paused: slices.Contains(pauses, work.Selector{Key: k.Name}),
		})
	}
	return list, nil
}

func (s *Server) createKey(r *http.Request) (CreatedKey, error) {
	k, err := readJSON[Key](r)
	if err != nil {
		return CreatedKey{}, err
	}
	budget, err := policy.ParseMoney(strconv.FormatFloat(k.DailyBudget, 'f', -1, 64))
	if err != nil {
		return CreatedKey{}, apierror.Newf(apierror.InvalidRequest, "daily_budget %v %v", k.DailyBudget, err)
	}
	first := s.cfg.Control.State().Keyless
	secret, err := s.cfg.Control.CreateKey(r.Context(), policy.Key{
		Name: k.Name, Tier: k.Tier, NamesUsers: k.NamesUsers, Burst: k.Burst, Rate: k.Rate,
		MaxQueued: k.MaxQueued, DailyBudget: budget, Models: k.Models,
	})
	if err != nil {
		return CreatedKey{}, err
	}
	s.cfg.Log.Info("created a key", "name", k.Name)
	return CreatedKey{Name: k.Name, Secret: secret, First: first}, nil
}

func (s *Server) revokeKey(r *http.Request) (RevokedKey, error) {
	name := r.PathValue("name")
	if err := s.cfg.Control.RevokeKey(r.Context(), name); err != nil {
		return RevokedKey{}, err
	}
	s.cfg.Log.Info("revoked a key", "name", name)
	return RevokedKey{name}, nil
}
