package core

import (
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

// afterUntranslatable takes out of a job's chain the targets that a worker has found cannot carry its request.
func (c *Core) afterUntranslatable(j *job, u *attempt.Untranslatable) {
	class := j.class.Value()
	class.route.Barred = u.Barred
	j.class = unique.Make(class)
	j.history.untranslatable = u.Reason
	if len(c.chain(j)) == 0 {
		j.history.problem = apierror.Newf(apierror.InvalidRequest, "%s", u.Reason)
	}
}
