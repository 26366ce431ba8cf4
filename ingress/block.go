package ingress

import (
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/store"
)

// checkBlocks goes by the blocks in force now, and not when the request arrived, since a request may have waited.
func (in *Ingress) checkBlocks(job *store.Record) *apierror.Problem {
	block, blocked := in.cfg.Control.State().BlockOf(job.Owner, job.Model)
	if !blocked {
		return nil
	}
	return apierror.Newf(apierror.Blocked, "An operator has blocked %s. Its calls are refused until the operator resumes it.", human.Describe(block))
}
