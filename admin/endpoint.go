package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
)

const (
	maxBody = 64 << 10
	// requestTimeout leaves time to read a year of usage.
	requestTimeout = 30 * time.Second
)

// endpoint makes an API route of a function: it checks access, bounds the time and the body, and writes the answer or the error as JSON.
func endpoint[Answer any](s *Server, status int, handle func(*http.Request) (Answer, error)) http.HandlerFunc {
	return endpointAs(s, handle, func(w http.ResponseWriter, answer Answer) { writeJSON(w, status, answer) })
}

// endpointAs is an endpoint that writes its answer in a form of its own.
func endpointAs[Answer any](s *Server, handle func(*http.Request) (Answer, error), write func(http.ResponseWriter, Answer)) http.HandlerFunc {
	return s.guarded(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)

		answer, err := handle(r)
		if problem, ok := errors.AsType[*apierror.Problem](err); ok {
			writeProblem(w, problem)
		} else if err != nil {
			s.cfg.Log.Warn("an admin call failed", "route", r.Pattern, "error", err)
			writeProblem(w, apierror.Newf(apierror.StoreUnavailable, "%v; check NATS, and try again", err))
		} else {
			write(w, answer)
		}
	})
}

func readJSON[Body any](r *http.Request) (body Body, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, apierror.Newf(apierror.RequestTooLarge, "the body is over the admin API's limit of %d bytes", maxBody)
	}
	if err != nil {
		return body, badBody(err)
	}
	return body, nil
}

// badBody explains an error of decoding, whose own words for a wrong type are Go's.
func badBody(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:] // after the names of embedded structs
		return apierror.Newf(apierror.InvalidRequest, "%s has the wrong type: it cannot be this %s", field, wrong.Value)
	}
	return apierror.Newf(apierror.InvalidRequest, "the body is not the JSON object that this route takes: %v", err)
}

type errorBody struct {
	Error *apierror.Problem `json:"error"`
}

func writeProblem(w http.ResponseWriter, p *apierror.Problem) {
	if p.HTTPStatus() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, p.HTTPStatus(), errorBody{p})
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller hung up
}
