package worker_test

import (
	"testing"

	"github.com/sluice/sluice/internal/attempt"
)

func TestAGrantForAnUnknownMemberGoesToNoOther(t *testing.T) {
	f := start(t)
	f.answer()
	grant := f.newGrant(t, 1)
	grant.Target, grant.OnlyTarget = "new", true
	f.send(t, grant)
	f.wantOutcome(t, grant, attempt.Returned)
	equal(t, "calls", f.provider.Stats().Received, 0)

	grant = f.newGrant(t, 1)
	grant.Target = "renamed"
	f.send(t, grant)
	f.wantOutcome(t, grant, attempt.Answered)
}
