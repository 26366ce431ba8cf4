package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Key is one caller of the API, from the policy file or created at run time.
type Key struct {
	Name        string
	Hash        string // HashKey of the secret; empty in a process that does not hold it
	Tier        string
	NamesUsers  bool    // whether its X-User-Id and X-User-Tier headers are believed
	Burst       int     // calls at once
	Rate        float64 // calls a second
	MaxQueued   int
	DailyBudget Money
	Models      []string // empty allows all

	Team          string    `json:",omitempty"` // empty for none
	MonthlyBudget Money     `json:",omitempty"`
	Expires       time.Time `json:",omitzero"`  // zero for never
	Webhook       *Webhook  `json:",omitempty"` // nil for none
}

// Expired reports whether the key has stopped working by a time.
func (k *Key) Expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

// ParseExpiry reads an RFC 3339 time, or a date. A date means 23:59:59 on that day, in the budget's time zone.
// Its error completes a sentence that starts with the text.
func (p *Policy) ParseExpiry(text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if noon, dateErr := time.ParseInLocation(time.DateOnly+" 15", text+" 12", p.Budget.Timezone); dateErr == nil {
		at, err = p.Budget.Reset(noon).Add(-time.Second), nil
	}
	if year := at.UTC().Year(); err != nil || year < 1970 || year > 9999 {
		return time.Time{}, errors.New("is not a date from 1970 to 9999: write, say, 2027-06-30, or 2027-06-30T18:00:00Z with its zone")
	}
	return at.UTC(), nil
}

// NewKey checks a key from outside the file as if it were in it, and returns it with its defaults filled in.
func (p *Policy) NewKey(k Key) (_ *Key, err error) {
	k.Models = slices.Clone(k.Models)
	k.Webhook, err = k.Webhook.checked()
	if err != nil {
		return nil, err
	}
	if _, err := p.completeKey(&k); err != nil {
		return nil, err
	}
	if err := p.CheckBudgets(&k); err != nil {
		return nil, err
	}
	return &k, nil
}

// completeKey fills in a key's defaults, and returns the first setting that is wrong and why.
// Every key passes through here, wherever it comes from, so this is the place for a setting's rule.
func (p *Policy) completeKey(k *Key) (setting string, err error) {
	k.Tier = cmp.Or(k.Tier, DefaultTier)
	if err := checkName(k.Name); err != nil {
		return "name", err
	}
	if err := p.checkTeam(k.Team); err != nil {
		return "team", err
	}
	switch {
	case p.Tiers[k.Tier] == nil:
		return "tier", fmt.Errorf("%s is not a tier: %s", quote(k.Tier), didYouMean(k.Tier, slices.Sorted(maps.Keys(p.Tiers))))
	case !validRate(k.Rate):
		return "rate", fmt.Errorf("rate is out of range: give %s to %s, or 0 for no limit", decimal(minRate), decimal(maxRate))
	case k.Burst < 0 || k.Burst > maxCount || k.MaxQueued < 0 || k.MaxQueued > maxCount:
		return "burst", fmt.Errorf("burst or max_queued is out of range: give 0 to %d", maxCount)
	case k.Burst > 0 && k.Rate == 0:
		return "burst", errors.New(burstWithoutRate)
	case k.DailyBudget < 0 || k.DailyBudget > maxBudget:
		return "daily_budget", errors.New("daily_budget is out of range: give 0 to 100 million dollars")
	case k.MonthlyBudget < 0 || k.MonthlyBudget > maxBudget:
		return "monthly_budget", errors.New("monthly_budget is out of range: give 0 to 100 million dollars")
	case len(k.Models) > maxModels:
		return "models", fmt.Errorf("a key may list at most %d models: list none to allow all", maxModels)
	}
	for _, name := range k.Models {
		if name != Wildcard && (checkName(name) != nil || p.Model(name) == nil) {
			return "models", fmt.Errorf("%s is not a model: %s", quote(name), didYouMean(name, slices.Sorted(maps.Keys(p.Models))))
		}
	}
	k.Burst = burstFor(k.Burst, k.Rate)
	return "", nil
}

func (p *Policy) checkTeam(name string) error {
	switch {
	case name == "" || p.Teams[name] != nil:
		return nil
	case len(p.Teams) == 0:
		return fmt.Errorf("%s is not a team: add it under teams in the policy", quote(name))
	default:
		return fmt.Errorf("%s is not a team: %s", quote(name), didYouMean(name, slices.Sorted(maps.Keys(p.Teams))))
	}
}
