package simulator

import (
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

const maxFaultList = 64 << 10

func (s *Simulator) route() {
	for path, api := range map[string]dialect{
		"/v1/chat/completions":      chat{},
		"/v1/responses":             responses{},
		"/v1/responses/compact":     compaction{},
		"/v1/messages":              messages{},
		"/v1/messages/count_tokens": countTokens{},
		"/v1/embeddings":            embeddings{},
		"/v1/completions":           completions{},
		"/v1/rerank":                rerank{},
		"/v1/moderations":           moderations{},
	} {
		s.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.serveCall(w, r, api) })
	}
	s.mux.HandleFunc("GET /v1/responses/{id}", s.guarded(s.account.serveResponse))
	s.mux.HandleFunc("DELETE /v1/responses/{id}", s.guarded(s.account.serveResponse))
	s.mux.HandleFunc("GET /v1/models", s.guarded(s.listModels))
	s.mux.HandleFunc("GET /v1/models/{id...}", s.guarded(func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, describeModel(r.PathValue("id")))
	}))
	s.mux.HandleFunc("GET /simulator/stats", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, s.Stats()) })
	s.mux.HandleFunc("PUT /simulator/faults", s.guarded(s.putFaults))
	s.mux.HandleFunc("DELETE /simulator/faults", s.guarded(func(w http.ResponseWriter, _ *http.Request) {
		s.SetFaults()
		w.WriteHeader(http.StatusNoContent)
	}))
}

func (s *Simulator) guarded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.authorized(r.Header) {
			badKey.write(w, openAIErrors{})
			return
		}
		next(w, r)
	}
}

func (s *Simulator) authorized(header http.Header) bool {
	if s.config.Key == "" {
		return true
	}
	bearer := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	for _, key := range []string{bearer, header.Get("X-Api-Key"), header.Get("Api-Key")} {
		if subtle.ConstantTimeCompare([]byte(key), []byte(s.config.Key)) == 1 {
			return true
		}
	}
	return false
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func describeModel(name string) model { return model{ID: name, Object: "model", OwnedBy: "simulated"} }

func (s *Simulator) listModels(w http.ResponseWriter, _ *http.Request) {
	list := struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{Object: "list"}
	for _, name := range s.config.Models {
		list.Data = append(list.Data, describeModel(name))
	}
	writeJSON(w, list)
}

// putFaults takes one fault on each line, as ParseFault reads them.
func (s *Simulator) putFaults(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxFaultList))
	if err != nil {
		invalid("cannot read the list of faults: "+err.Error()).write(w, openAIErrors{})
		return
	}
	var faults []Fault
	for line := range strings.Lines(string(body)) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		fault, err := ParseFault(line)
		if err != nil {
			invalid(err.Error()).write(w, openAIErrors{})
			return
		}
		faults = append(faults, fault)
	}
	s.SetFaults(faults...)
	w.WriteHeader(http.StatusNoContent)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the caller has left
}
