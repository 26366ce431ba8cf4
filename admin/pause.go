package admin

import (
	"errors"
	"net/http"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/work"
)

// Pause asks for a model, a provider, a key or a user to be paused.
type Pause struct {
	work.Selector

	Cancel bool `json:"cancel,omitempty"` // also cancel its queued jobs
}

// Paused is the answer to a Pause.
type Paused struct {
	work.Selector

	Cancelled int `json:"cancelled"`
}

func (s *Server) pause(r *http.Request) (Paused, error) {
	request, err := readJSON[Pause](r)
	if err != nil {
		return Paused{}, err
	}
	if request.Cancel && request.Provider != "" {
		return Paused{}, apierror.Newf(apierror.InvalidRequest, "queued jobs belong to no provider yet: leave out cancel, or pause the whole model")
	}
	if request.Cancel && request.Key != "" && s.cfg.Control.State().Policy.Keys[request.Key] == nil {
		// A key that is gone needs no pause, but may have left jobs behind. Those of a revoked one are cancelled already.
		revoked := s.cfg.Control.State().Generations[request.Key] != 0
		cancelled, err := s.cancelQueued(r.Context(), request.Selector)
		if err != nil && !errors.Is(err, errNoDispatcher) {
			return Paused{}, apierror.Newf(apierror.StoreUnavailable, "%v", err)
		}
		if cancelled > 0 || revoked {
			return Paused{request.Selector, cancelled}, nil
		}
	}
	if err := s.cfg.Control.Pause(r.Context(), request.Selector); err != nil {
		return Paused{}, err
	}
	s.cfg.Log.Info("paused", "target", human.Describe(request.Selector), "cancel", request.Cancel)
	if !request.Cancel {
		return Paused{Selector: request.Selector}, nil
	}
	cancelled, err := s.cancelQueued(r.Context(), request.Selector)
	if err != nil {
		return Paused{}, apierror.Newf(apierror.StoreUnavailable, "%s is paused, but %v", human.Describe(request.Selector), err)
	}
	return Paused{request.Selector, cancelled}, nil
}

func (s *Server) resume(r *http.Request) (work.Selector, error) {
	selector, err := readJSON[work.Selector](r)
	if err != nil {
		return selector, err
	}
	if err := s.cfg.Control.Resume(r.Context(), selector); err != nil {
		return selector, err
	}
	s.cfg.Log.Info("resumed", "target", human.Describe(selector))
	return selector, nil
}
