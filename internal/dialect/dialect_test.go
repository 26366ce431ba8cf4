package dialect

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/api"
)

func TestEveryEndpointHasADialect(t *testing.T) {
	for _, spec := range api.All() {
		provider, err := ForProvider(spec.Endpoint)
		if err != nil {
			t.Fatal(err)
		}
		if _, streams := provider.(Streamer); streams != spec.Streams {
			t.Errorf("%s: its dialect streams: %t; its row says %t", spec.Endpoint, streams, spec.Streams)
		}
		sh := dialects[spec.Endpoint].request
		for _, f := range slices.Concat([]field{sh.prompt, sh.choices}, sh.allCaps(), sh.storedInput) {
			if f.name != "" && !slices.Contains(sh.fields, f) {
				t.Errorf("%s reads %q, which is not among its fields", spec.Endpoint, f.name)
			}
		}
	}
}

func TestUnknownEndpointIsNotTakenForChat(t *testing.T) {
	if _, problem := Read("images", []byte(saying(`"hi"`))); problem == nil {
		t.Error("a chat body was accepted")
	}
	if _, err := ForProvider("images"); err == nil {
		t.Error("it has a provider's side")
	}
}
