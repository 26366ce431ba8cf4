package policy

import (
	"strings"

	"github.com/sluice/sluice/internal/api"
)

// An API is a request format that a provider speaks.
type API string

// The APIs that Sluice carries.
const (
	Chat        API = "chat"
	Embeddings  API = "embeddings"
	Responses   API = "responses"
	Messages    API = "messages"
	Completions API = "completions"
	Rerank      API = "rerank"
	Moderations API = "moderations"
)

// apiNames returns what may stand in a provider's api list.
func apiNames() []string {
	var names []string
	for _, spec := range api.Main() {
		names = append(names, spec.API)
	}
	return names
}

func allAPIs() []API {
	var all []API
	for _, name := range apiNames() {
		all = append(all, API(name))
	}
	return all
}

// withoutRoute turns the path of one route, as people paste it from a provider's manual, into the base path.
func withoutRoute(path string) string {
	for _, spec := range api.Main() {
		path = strings.TrimSuffix(path, spec.ProviderPath)
	}
	return path
}
