package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/admin/picture"
)

func (s *Server) setting() picture.Setting {
	state := s.cfg.Control.State()
	return picture.Setting{Policy: state.Policy, Pauses: state.Pauses, Connected: s.cfg.Conn.NATS.IsConnected()}
}

func (s *Server) status(*http.Request) (picture.Status, error) {
	return s.recorder.Status(time.Now(), s.setting()), nil
}

func (s *Server) history(*http.Request) (picture.History, error) {
	return s.recorder.History(time.Now()), nil
}
