package admin

import (
	"errors"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/work"
)

// Pause asks for a model, a provider, a key or a user to be paused.
type Pause struct {
	work.Selector

	Cancel bool `json:"cancel,omitempty"` // also cancel its queued jobs
	Block  bool `json:"block,omitempty"`  // also cancel them, and refuse its new calls
}

// Paused is the answer to a Pause.
type Paused struct {
	work.Selector

	Cancelled int  `json:"cancelled"`
	Blocked   bool `json:"blocked,omitempty"`
}

func (p Paused) state() string {
	if p.Blocked {
		return "blocked"
	}
	return "paused"
}

func (s *Server) pause(r *http.Request) (Paused, error) {
	request, err := readJSON[Pause](r)
	if err != nil {
		return Paused{}, err
	}
	request.User = store.UserID(request.User)
	if request.Cancel && request.Provider != "" {
		return Paused{}, apierror.Newf(apierror.InvalidRequest, "queued jobs belong to no provider yet: leave out cancel, or pause the whole model")
	}
	if request.Cancel && request.Key != "" && s.cfg.Control.State().Policy.Keys[request.Key] == nil {
		// A key that is gone needs no pause, but may have left jobs behind. Those of a revoked one are cancelled already.
		revoked := s.cfg.Control.State().Generations[request.Key] != 0
		cancelled, err := s.cancelQueued(r.Context(), status.Cancel{Selector: request.Selector})
		if err != nil && !errors.Is(err, errNoDispatcher) {
			return Paused{}, apierror.Newf(apierror.StoreUnavailable, "%v", err)
		}
		if cancelled > 0 || revoked {
			return Paused{Selector: request.Selector, Cancelled: cancelled}, nil
		}
	}
	hold := s.cfg.Control.Pause
	if request.Block {
		hold = s.cfg.Control.Block
	}
	if err := hold(r.Context(), request.Selector); err != nil {
		return Paused{}, err
	}
	s.cfg.Log.Info("paused", "target", human.Describe(request.Selector), "cancel", request.Cancel, "block", request.Block)
	paused := Paused{Selector: request.Selector, Blocked: slices.Contains(s.cfg.Control.State().Blocks, request.Selector)}
	if !request.Cancel && !request.Block {
		return paused, nil
	}
	paused.Cancelled, err = s.cancelQueued(r.Context(), status.Cancel{Selector: request.Selector, SpareBatches: !request.Cancel})
	if err != nil {
		return Paused{}, apierror.Newf(apierror.StoreUnavailable, "%s is %s, but %v", human.Describe(request.Selector), paused.state(), err)
	}
	return paused, nil
}

func (s *Server) resume(r *http.Request) (work.Selector, error) {
	selector, err := readJSON[work.Selector](r)
	if err != nil {
		return selector, err
	}
	if !slices.Contains(s.cfg.Control.State().Pauses, selector) { // the first release stored a long id whole
		selector.User = store.UserID(selector.User)
	}
	if err := s.cfg.Control.Resume(r.Context(), selector); err != nil {
		return selector, err
	}
	s.cfg.Log.Info("resumed", "target", human.Describe(selector))
	return selector, nil
}
