package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/admin/overview"
)

func (s *Server) local() overview.Local {
	state := s.cfg.Control.State()
	return overview.Local{
		Policy: state.Policy, Pauses: state.Pauses, Connected: s.cfg.Conn.NATS.IsConnected(),
		StoreError: s.cfg.Conn.CheckDiskSpace(), Losses: s.cfg.Inventory.Losses(),
	}
}

func (s *Server) status(*http.Request) (overview.Status, error) {
	return s.recorder.Status(time.Now(), s.local()), nil
}

func (s *Server) history(*http.Request) (overview.History, error) {
	return s.recorder.History(time.Now()), nil
}
