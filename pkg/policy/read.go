package policy

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// A reader builds one Policy, and gathers its mistakes.
type reader struct {
	Options

	folder   string // of the file, where a relative path starts
	policy   *Policy
	mistakes []Mistake
	values   int // read so far, against maxValues
}

// note records a mistake. Reading goes on, so that one run reports them all.
func (r *reader) note(line int, field, message string) {
	if len(r.mistakes) < maxMistakes {
		r.mistakes = append(r.mistakes, Mistake{max(1, line), field, message})
	}
}

// readPolicy reads each section after those that it refers to.
func (r *reader) readPolicy(v value) {
	p := r.policy
	f := v.fields("providers", "models", "default_model", "tiers", "teams", "keys", "allow_anonymous",
		"budget", "alerts", "breaker", "retry", "timeouts", "queue", "request_log", "cors")
	if v.node.kind == scalar || v.node.kind == list {
		return
	}
	f["timeouts"].timeouts(&p.Timeouts)
	f["providers"].each(maxProviders, r.readProvider)
	modelValues := r.readModels(f["models"])
	if f["providers"].empty() {
		f["providers"].fail("is missing: add one, as in providers: {main: {url: https://api.openai.com/v1}}")
	}
	if f["models"].empty() {
		f["models"].fail(`is missing: add one, as in models: {"*": {provider: main}}`)
	}
	p.DefaultModel = r.modelName(f["default_model"])
	f["tiers"].each(maxTiers, r.readTier)
	f["teams"].each(MaxTeams, r.readTeam)
	r.readBudget(f["budget"])
	r.readKeys(f["keys"])
	f["allow_anonymous"].flag(&p.AllowAnonymous)
	r.readCORS(f["cors"])
	r.readAlerts(f["alerts"])
	r.readBreaker(f["breaker"])
	r.readRetry(f["retry"])
	r.readQueue(f["queue"])
	r.readRequestLog(f["request_log"])
	for _, gap := range p.budgetGaps() {
		// A model that was misread may only seem to lack a price.
		if at := modelValues[gap.model]; !r.misreadCost(at) {
			at.fail("%s", gap.reason)
		}
	}
}

// misreadCost reports whether a model already has a mistake in a field that decides what its calls can cost.
func (r *reader) misreadCost(v value) bool {
	return slices.ContainsFunc(r.mistakes, func(m Mistake) bool {
		field, ok := strings.CutPrefix(m.Field, v.path)
		within := func(part string) bool { return strings.HasPrefix(field, part) }
		return ok && (field == "" || slices.ContainsFunc([]string{".provider", ".pool", ".max_output", ".price"}, within))
	})
}

func (v value) timeouts(into *Timeouts) {
	f := v.fields("first_token", "idle", "total")
	f["first_token"].duration(&into.FirstToken, time.Millisecond, day)
	f["idle"].duration(&into.Idle, time.Millisecond, day)
	f["total"].duration(&into.Total, time.Millisecond, day)
}

func (r *reader) readBudget(v value) {
	b := &r.policy.Budget
	f := v.fields("daily", "monthly", "timezone", "degrade_at")
	f["daily"].budget(&b.Daily)
	f["monthly"].budget(&b.Monthly)
	parsed(f["timezone"], &b.Timezone, parseTimezone)
	f["degrade_at"].fraction(&b.DegradeAt)
}

func parseTimezone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	// Local would give each host its own midnight.
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, errors.New("is not a time zone: write UTC, or a name such as Asia/Bangkok or America/New_York")
	}
	return zone, nil
}

func (r *reader) readAlerts(v value) {
	const maxThresholds = 16
	a := &r.policy.Alerts
	f := v.fields("webhook", "thresholds", "cooldown")
	if text, _ := f["webhook"].secret(r.Secrets.NoWebhook); text != "" {
		if address, err := parseURL(text); err != nil {
			f["webhook"].fail("%v", err)
		} else {
			a.Webhook = address.String()
		}
	}
	if f["thresholds"].given() {
		a.Thresholds = nil
	}
	for _, item := range f["thresholds"].items(maxThresholds) {
		var threshold float64
		valid := item.fraction(&threshold)
		if valid {
			a.Thresholds = append(a.Thresholds, threshold)
		}
	}
	slices.Sort(a.Thresholds)
	a.Thresholds = slices.Compact(a.Thresholds)
	f["cooldown"].duration(&a.Cooldown, 0, day)
}

func (r *reader) readBreaker(v value) {
	b := &r.policy.Breaker
	f := v.fields("failures", "cooldown", "probes", "successes")
	whole(f["failures"], &b.Failures, 1, maxCount)
	f["cooldown"].duration(&b.Cooldown, time.Millisecond, day)
	whole(f["probes"], &b.Probes, 1, 1000)
	whole(f["successes"], &b.Successes, 1, 1000)
}

func (r *reader) readRetry(v value) {
	retry := &r.policy.Retry
	f := v.fields("attempts", "base", "max")
	whole(f["attempts"], &retry.Attempts, 1, 100)
	f["base"].duration(&retry.Base, time.Millisecond, day)
	f["max"].duration(&retry.Max, time.Millisecond, day)
	switch {
	case !f["base"].given():
		retry.Base = min(retry.Base, retry.Max)
	case !f["max"].given():
		retry.Max = max(retry.Base, retry.Max)
	case retry.Base > retry.Max:
		f["base"].fail("is longer than max (%s): shorten it, or raise max", retry.Max)
	}
}

func (r *reader) readQueue(v value) {
	q := &r.policy.Queue
	f := v.fields("max_jobs", "max_bytes", "max_body", "max_wait", "max_wait_async", "keepalive", "keep_results")
	whole(f["max_jobs"], &q.MaxJobs, 1, 100_000_000)
	f["max_bytes"].size(&q.MaxBytes, 100<<40, "100TB")
	f["max_body"].size(&q.MaxBody, 256<<20, "256MB")
	f["max_wait"].duration(&q.MaxWait, time.Millisecond, day)
	f["max_wait_async"].duration(&q.MaxWaitAsync, time.Millisecond, 30*day)
	f["keepalive"].duration(&q.Keepalive, time.Millisecond, day)
	f["keep_results"].duration(&q.KeepResults, time.Second, 365*day)
}
