package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/status"
)

func (s *Server) local() overview.Local {
	state := s.cfg.Control.State()
	return overview.Local{
		Policy: state.Policy, Pauses: state.Pauses, Blocks: state.Blocks, Connected: s.cfg.Conn.NATS.IsConnected(),
		StoreError: s.cfg.Conn.CheckDiskSpace(), Losses: s.cfg.Inventory.Losses(), Batches: s.cfg.Batches.Recent().Open(),
	}
}

func (s *Server) status(*http.Request) (overview.Status, error) {
	return s.recorder.Status(time.Now(), s.local()), nil
}

// Floods returns who is flooding.
func (s *Server) Floods() []status.Flood { return s.recorder.Floods(time.Now(), s.local()) }

func (s *Server) history(*http.Request) (overview.History, error) {
	return s.recorder.History(time.Now()), nil
}
