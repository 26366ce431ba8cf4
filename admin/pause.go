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
	work.Selector

	Cancel bool `json:"cancel,omitempty"` // what it has queued
}

// Paused is the answer to a Pause.
type Paused struct {
	work.Selector

	Cancelled int `json:"cancelled"`
}

func (s *Server) pause(r *http.Request) (Paused, error) {
	ask, err := readJSON[Pause](r)
	if err != nil {
		return Paused{}, err
	}
	if ask.Cancel && ask.Key != "" && s.cfg.Control.State().Policy.Keys[ask.Key] == nil {
		// A revoked key needs no pause, but may have left jobs behind.
		if cancelled, err := bus.AskCancel.Ask(r.Context(), s.cfg.Conn.Bus, ask.Selector); err == nil && cancelled > 0 {
			return Paused{ask.Selector, cancelled}, nil
		}
	}
	if err := s.cfg.Control.Pause(r.Context(), ask.Selector); err != nil {
		return Paused{}, err
	}
	s.cfg.Log.Info("paused", "target", overview.Describe(ask.Selector), "cancel", ask.Cancel)
	if !ask.Cancel {
		return Paused{Selector: ask.Selector}, nil
	}
	cancelled, err := bus.AskCancel.Ask(r.Context(), s.cfg.Conn.Bus, ask.Selector)
	if err != nil {
		return Paused{}, apierror.Newf(apierror.StoreUnavailable,
			"%s is paused, but no dispatcher answered to cancel its queued jobs: try again once one is up", overview.Describe(ask.Selector))
	}
	return Paused{ask.Selector, cancelled}, nil
}

func (s *Server) resume(r *http.Request) (work.Selector, error) {
	target, err := readJSON[work.Selector](r)
	if err != nil {
		return target, err
	}
	if err := s.cfg.Control.Resume(r.Context(), target); err != nil {
		return target, err
	}
	s.cfg.Log.Info("resumed", "target", overview.Describe(target))
	return target, nil
}
