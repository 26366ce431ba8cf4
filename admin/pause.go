package admin

import (
	"net/http"

	"github.com/sluice/sluice/admin/overview"
	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
)

// Pause asks for a model, a key or a user to be paused.
type Pause struct {
	work.Target

	Cancel bool `json:"cancel,omitempty"` // what it has queued
}

// Paused is the answer to a Pause.
type Paused struct {
	work.Target

	Cancelled int `json:"cancelled"`
}

func (s *Server) pause(r *http.Request) (Paused, error) {
	ask, err := readJSON[Pause](r)
	if err != nil {
		return Paused{}, err
	}
	if ask.Cancel && ask.Key != "" && s.cfg.Control.State().Policy.Keys[ask.Key] == nil {
		// A revoked key needs no pause, but may have left jobs behind.
		if cancelled, err := bus.AskCancel.Ask(r.Context(), s.cfg.Conn.NATS, ask.Target); err == nil && cancelled > 0 {
			return Paused{ask.Target, cancelled}, nil
		}
	}
	if err := s.cfg.Control.Pause(r.Context(), ask.Target); err != nil {
		return Paused{}, err
	}
	s.cfg.Log.Info("paused", "target", overview.Describe(ask.Target), "cancel", ask.Cancel)
	if !ask.Cancel {
		return Paused{Target: ask.Target}, nil
	}
	cancelled, err := bus.AskCancel.Ask(r.Context(), s.cfg.Conn.NATS, ask.Target)
	if err != nil {
		return Paused{}, apierror.Problemf(apierror.StoreUnavailable,
			"%s is paused, but no dispatcher answered to cancel its queued jobs: try again once one is up", overview.Describe(ask.Target))
	}
	return Paused{ask.Target, cancelled}, nil
}

func (s *Server) resume(r *http.Request) (work.Target, error) {
	target, err := readJSON[work.Target](r)
	if err != nil {
		return target, err
	}
	if err := s.cfg.Control.Resume(r.Context(), target); err != nil {
		return target, err
	}
	s.cfg.Log.Info("resumed", "target", overview.Describe(target))
	return target, nil
}
