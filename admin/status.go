package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/admin/overview"
)

func (s *Server) setting() overview.Setting {
	state := s.cfg.Control.State()
	return overview.Setting{Policy: state.Policy, Pauses: state.Pauses, Connected: s.cfg.Conn.NATS.IsConnected()}
}

func (s *Server) status(*http.Request) (overview.Status, error) {
	return s.recorder.Status(time.Now(), s.setting()), nil
}

func (s *Server) history(*http.Request) (overview.History, error) {
	return s.recorder.History(time.Now()), nil
}
