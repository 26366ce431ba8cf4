package admin

import (
	"cmp"
	"crypto/rand"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	maxAdjustment   = 100_000_000 * policy.Dollar
	maxReasonBytes  = 500
	maxAdjustmentID = 200
	maxUserBytes    = 200
)

// Adjustment is a signed correction to what a key or a user has spent, or with neither, the system alone.
type Adjustment struct {
	work.Owner

	// ID makes it safe to send again. One is made up if it is empty.
	ID        string  `json:"id,omitempty"`
	AmountUSD float64 `json:"amount_usd"`
	Reason    string  `json:"reason"`
	// MonthOnly leaves today's budgets alone.
	MonthOnly bool `json:"month_only,omitempty"`
}

// BookedAdjustment is an adjustment that counts.
type BookedAdjustment struct {
	Adjustment

	Team string    `json:"team,omitempty"`
	At   time.Time `json:"booked_at"`
	// Repeated says that an earlier request booked it.
	Repeated bool `json:"repeated,omitempty"`
}

func bookedInDollars(a spend.Adjustment) BookedAdjustment {
	return BookedAdjustment{
		Adjustment: Adjustment{Owner: a.Owner, ID: a.ID, AmountUSD: a.Amount.USD(), Reason: a.Reason, MonthOnly: a.MonthOnly},
		Team:       a.Team, At: a.At.UTC(),
	}
}

func (s *Server) adjust(r *http.Request) (BookedAdjustment, error) {
	body, err := readJSON[Adjustment](r)
	if err != nil {
		return BookedAdjustment{}, err
	}
	body.ID = cmp.Or(body.ID, r.Header.Get("Idempotency-Key"), rand.Text())
	state := s.cfg.Control.State()
	asked, err := body.check(state)
	if err != nil {
		return BookedAdjustment{}, err
	}
	booked, repeated, err := s.cfg.Spend.Adjust(r.Context(), state.Policy, asked)
	if err != nil {
		return BookedAdjustment{}, err
	}
	answer := bookedInDollars(booked)
	answer.Repeated = repeated
	if !repeated {
		s.cfg.Log.Info("adjusted spend", "id", answer.ID, "usd", answer.AmountUSD, "key", answer.Key, "user", answer.User, "team", answer.Team,
			"month_only", answer.MonthOnly, "reason", answer.Reason, "from", r.RemoteAddr)
	}
	return answer, nil
}

func (a Adjustment) check(state *control.State) (spend.Adjustment, error) {
	checked := spend.Adjustment{Owner: a.Owner, Correction: spend.Correction{ID: a.ID, Reason: strings.TrimSpace(a.Reason), MonthOnly: a.MonthOnly}}
	amount, err := exactMoney("amount_usd", math.Abs(a.AmountUSD))
	key := state.Policy.Keys[a.Key]
	ownUser := key != nil && !key.NamesUsers // such a key's calls count against a user of its own name
	switch {
	case err != nil:
		return checked, err
	case amount == 0 || amount > maxAdjustment:
		return checked, apierror.Newf(apierror.InvalidRequest, "amount_usd must be other than 0, and at most 100 million dollars either way")
	case checked.Reason == "" || len(checked.Reason) > maxReasonBytes:
		return checked, apierror.Newf(apierror.InvalidRequest, "reason must say why, in at most %d bytes", maxReasonBytes)
	case len(a.ID) > maxAdjustmentID:
		return checked, apierror.Newf(apierror.InvalidRequest, "id may be at most %d bytes long", maxAdjustmentID)
	case len(a.User) > maxUserBytes:
		return checked, apierror.Newf(apierror.InvalidRequest, "user may be at most %d bytes long: give it as usage shows it", maxUserBytes)
	case a.User != "" && a.Key == "" && !state.Keyless && !state.Policy.AllowAnonymous:
		return checked, apierror.Newf(apierror.InvalidRequest, "user needs a key, since each key has users of its own")
	case ownUser && a.User != "" && a.User != a.Key:
		return checked, apierror.Newf(apierror.InvalidRequest, "user cannot be given for key %q, which does not name its users: leave it out", a.Key)
	case ownUser:
		checked.Owner.User = a.Key
	}
	checked.Amount = amount
	if a.AmountUSD < 0 {
		checked.Amount = -amount
	}
	return checked, nil
}
