package admin

import (
	"net/http"

	"github.com/sluice/sluice/internal/status"
)

// Dismissed lists the losses whose notices have been ended.
type Dismissed struct {
	Losses []status.Loss `json:"losses"`
}

func (s *Server) dismissLosses(r *http.Request) (Dismissed, error) {
	losses, err := s.cfg.Inventory.Dismiss(r.Context())
	if err != nil {
		return Dismissed{}, err
	}
	s.cfg.Log.Info("dismissed the notices of lost data", "notices", len(losses))
	return Dismissed{Losses: append([]status.Loss{}, losses...)}, nil
}
