package provider

import (
	"net/http"

	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/providerkind"
)

// The causes that an operator must mend.
const (
	causeKey      = "the provider refused its key; check the provider's key in the policy"
	causeCredit   = "the provider's account is out of credit or quota"
	causeMissing  = "the provider has no such model or route; check its url and the model's upstream"
	causeRedirect = "the provider redirects; set its url to the final address"
)

// verdict decides whose fault an error is, from which the dispatcher decides whether to retry.
// It also returns the cause, where the provider's own words would not make that plain.
//
// The first case that fits wins. Providers use one status for several things,
// so what an error says comes before what its status alone would mean.
func (e *evidence) verdict() (verdict attempt.Verdict, cause string) {
	switch {
	case e.shows(providerkind.CreditInUse):
		return attempt.Throttled, ""
	case e.shows(providerkind.TooCostly):
		return attempt.RequestUnfit, ""
	case e.accountIsEmpty():
		return attempt.ModelUnusable, causeCredit
	case e.shows(providerkind.BadKey):
		return attempt.ModelUnusable, causeKey
	case e.modelCannotServe():
		return attempt.RequestUnfit, ""
	case e.status == http.StatusTooManyRequests:
		return attempt.Throttled, ""
	case e.notFound():
		if e.callerChoseModel || e.optionalRoute || e.blamesInput() {
			return attempt.Refused, ""
		}
		return attempt.ModelUnusable, causeMissing
	case e.status == http.StatusForbidden && !e.shows(providerkind.Moderated), e.status == http.StatusProxyAuthRequired:
		return attempt.ModelUnusable, ""
	case e.status/100 == 3:
		return attempt.ModelUnusable, causeRedirect
	case e.status/100 == 4 && !e.shows(providerkind.Transient):
		return attempt.Refused, ""
	default:
		return attempt.Faulted, ""
	}
}

func (e *evidence) accountIsEmpty() bool {
	if e.shows(providerkind.OutOfQuota) {
		// Quotas are for one model. Under the wildcard, other names may still work.
		return !e.callerChoseModel
	}
	return e.shows(providerkind.OutOfCredit)
}

// modelCannotServe reports whether the model is healthy, but this request needs another.
func (e *evidence) modelCannotServe() bool {
	return e.shows(providerkind.TooLong) || e.shows(providerkind.Unsupported) || e.shows(providerkind.OutOfQuota) ||
		(e.status == http.StatusNotImplemented && !e.optionalRoute)
}

// notFound reports whether the provider lacks the route, the model or something that the request refers to.
func (e *evidence) notFound() bool {
	return e.status == http.StatusNotFound || e.status == http.StatusMethodNotAllowed ||
		e.status == http.StatusNotImplemented || (e.status/100 == 4 && e.shows(providerkind.NoSuchModel))
}

// blamesInput reports whether what was not found is something that the request refers to, such as a stored response.
func (e *evidence) blamesInput() bool {
	param := e.fault.Detail.Get("param").Str
	return (param != "" && param != "model") || e.shows(providerkind.NoSuchInput)
}
