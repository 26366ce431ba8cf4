package admin

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/admin/picture"
)

func (s *Server) status(*http.Request) (picture.Status, error) {
	state := s.cfg.Control.State()
	setting := picture.Setting{Policy: state.Policy, Pauses: state.Pauses, Connected: s.cfg.Conn.NATS.IsConnected()}
	return s.recorder.Status(time.Now(), setting), nil
}

func (s *Server) history(*http.Request) (picture.History, error) {
	return s.recorder.History(time.Now()), nil
}
