package provider

import (
	"net/http"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/providerkind"
)

// The causes that an operator must mend.
const (
	causeKey       = "the provider refused its key; check the provider's key in the policy"
	causeCredit    = "the provider's account is out of credit or quota"
	causeSuspended = "the provider has blocked the account"
	causeMissing   = "the provider has no such model or route; check its url and the model's upstream"
	causeRedirect  = "the provider redirects; set its url to the final address"
	causeProxy     = "the proxy on the way to the provider wants credentials"
)

// ruling is what an error comes to.
type ruling struct {
	verdict attempt.Verdict
	blame   attempt.Blame
	cause   string // where the account is to blame
}

var (
	refused   = ruling{verdict: attempt.Refused}
	unfit     = ruling{verdict: attempt.RequestUnfit}
	throttled = ruling{verdict: attempt.Throttled}
)

func accountFault(cause string) ruling { return ruling{attempt.ModelUnusable, attempt.Account, cause} }

// rule decides whose fault an error is, from which the dispatcher decides whether to retry.
// Any caller can draw an error, so it counts against the account or the server only on positive evidence.
//
// The first case that fits wins. Providers use one status for several things,
// so what an error says comes before what its status alone would mean.
func (e *evidence) rule() ruling {
	switch {
	case e.shows(providerkind.BadRequest):
		return refused
	case e.shows(providerkind.Busy), e.shows(providerkind.Starting):
		return throttled
	case e.shows(providerkind.TooCostly):
		return unfit
	case e.accountIsEmpty():
		return accountFault(causeCredit)
	case e.shows(providerkind.Suspended):
		return accountFault(causeSuspended)
	case e.shows(providerkind.BadKey) && !e.blamesField():
		return accountFault(causeKey)
	case e.modelCannotServe():
		return unfit
	case e.lacksModel() || e.lacksRoute():
		return e.ruleOnMissing()
	default:
		return e.ruleOnStatus()
	}
}

// ruleOnMissing blames the account only if what is missing is what the policy names.
func (e *evidence) ruleOnMissing() ruling {
	switch {
	case e.callerChoseModel || e.optionalRoute || e.blamesField():
		return refused
	case e.namesAnotherModel():
		return unfit
	default:
		return accountFault(causeMissing)
	}
}

// ruleOnStatus judges an error whose words show nothing. As in the providers' SDKs, x-should-retry overrides the status.
func (e *evidence) ruleOnStatus() ruling {
	shouldRetry := e.header.Get("X-Should-Retry")
	final := shouldRetry == "false"
	switch {
	case e.status/100 == 3:
		return accountFault(causeRedirect)
	case e.status == http.StatusProxyAuthRequired:
		return accountFault(causeProxy)
	case e.status == http.StatusTooManyRequests && final:
		return unfit
	case e.status == http.StatusTooManyRequests:
		return throttled
	case e.status == http.StatusForbidden && !e.fault.Detail.Exists():
		// A firewall, which may object to this prompt or to every call. Only other calls can tell.
		return ruling{verdict: attempt.ModelUnusable}
	case e.status/100 == 4 && (final || shouldRetry != "true" && !e.shows(providerkind.Transient)):
		return refused
	case final:
		return ruling{verdict: attempt.ModelUnusable, blame: e.blameForFault()}
	default:
		return ruling{verdict: attempt.Faulted, blame: e.blameForFault()}
	}
}

func (e *evidence) blameForFault() attempt.Blame {
	// A page with a 500 is what web frameworks make of any exception.
	proxysPage := e.fault.IsPage() && e.status != http.StatusInternalServerError
	if (proxysPage || e.shows(providerkind.Down)) && !e.shows(providerkind.Transient) {
		return attempt.Server
	}
	return attempt.Unproven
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
	return e.fault.Unfit || e.shows(providerkind.TooLong) || e.shows(providerkind.Unsupported) ||
		e.shows(providerkind.OutOfQuota) || (e.status == http.StatusNotImplemented && !e.optionalRoute)
}

// overflows reports whether the request is beyond the model's context, and not only beyond a minute of its tokens.
func (e *evidence) overflows() bool {
	return e.shows(providerkind.TooLong) && e.status != http.StatusTooManyRequests && e.fault.Code != string(apierror.RateLimitExceeded)
}

func (e *evidence) lacksModel() bool { return e.status/100 == 4 && e.shows(providerkind.NoSuchModel) }

// lacksRoute reports whether the call reached no API. One that it reached would have said what is missing.
func (e *evidence) lacksRoute() bool {
	return e.shows(providerkind.NoSuchRoute) || e.status == http.StatusNotImplemented ||
		(e.status == http.StatusNotFound && !e.fault.Detail.Exists())
}
