package core

import (
	"slices"
	"time"
	"unique"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/attempt"
	"github.com/sluice/sluice/internal/work"
)

// SetTranslating says whether every worker can translate. While one of an earlier release
// cannot, jobs go only to the targets that speak their own API, as they did in that release.
func (c *Core) SetTranslating(now time.Time, on bool) {
	if c.noTranslation == on {
		c.advance(now)
		c.noTranslation = !on
		c.unparkAll()
	}
}

func (j *job) route() work.Route { return j.class.Value().route }

// sizeAt returns the size of the call that a job makes at a target.
func (j *job) sizeAt(t *target) work.Size { return j.size().At(j.route(), t.spec) }

// passesOver reports whether a worker has found that a target cannot carry the job's request.
func (j *job) passesOver(t *target) bool {
	return j.history != nil && slices.Contains(j.history.passedOver, t.idFor(j))
}

// afterUntranslatable keeps a job from the target that could not carry its request, and from the APIs that no target could carry it in.
func (c *Core) afterUntranslatable(a *runningAttempt, u *attempt.Untranslatable) {
	j := a.job
	class := j.class.Value()
	class.route.Barred = u.Barred
	j.class = unique.Make(class)
	j.history.passedOver, j.history.untranslatable = append(j.history.passedOver, a.targetID), u.Reason
	if !slices.ContainsFunc(c.chain(j), func(t *target) bool { return !j.passesOver(t) }) {
		j.history.problem = apierror.Newf(apierror.InvalidRequest, "%s", u.Reason)
	}
}
