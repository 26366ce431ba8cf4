package ingress

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/usage"
)

// usageTimeout leaves time to read a year of usage.
const usageTimeout = 30 * time.Second

type usageView struct {
	Object string `json:"object"`
	Key    string `json:"key,omitempty"`
	User   string `json:"user,omitempty"` // empty for all of the key's users

	usage.Report
}

// getUsage tells callers their own history.
func (in *Ingress) getUsage(ctx context.Context, x *exchange) *apierror.Problem {
	p, owner := x.caller.Policy, x.identity.owner
	query, problem := usage.ParseQuery(p.Budget, time.Now(), x.args.By, x.args.From, x.args.To)
	if problem != nil {
		return problem
	}
	// A key that names no user asks for itself. It could ask for each of its users in turn, so this shows it nothing more.
	if key := x.caller.Key; key != nil && (!key.NamesUsers || x.caller.User == "" && x.args.User == "") {
		owner.User = ""
	}
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	report, err := in.usage.Read(ctx, p, query, spend.Filter{Key: owner.Key, User: owner.User, Keyless: owner.Key == ""})
	if problem, ok := errors.AsType[*apierror.Problem](err); ok {
		return problem
	}
	if err != nil {
		return in.storeUnavailable(err)
	}
	return sendJSON(x, http.StatusOK, usageView{"usage", owner.Key, owner.User, report})
}
