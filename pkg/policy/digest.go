package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// digest hashes what the policy means, rather than how it was written, with its secrets left out.
// Processes compare digests to tell whether they run the same policy, also across releases during an upgrade.
// The hash is of JSON, so a change to the names or order of these types' fields changes every digest.
func (p *Policy) digest() string {
	type publicModel struct {
		Model
		Provider string
		Members  []Target `json:",omitempty"`
	}
	public := struct {
		Policy
		Providers map[string]Provider
		Models    map[string]publicModel
		Keys      map[string]Key
		Timezone  string
	}{*p, map[string]Provider{}, map[string]publicModel{}, map[string]Key{}, p.Budget.Timezone.String()}
	public.Alerts.Webhook = ""
	for name, provider := range p.Providers {
		bare := *provider
		bare.Key, bare.Headers, bare.Query = "", withoutValues(bare.Headers), withoutValues(bare.Query)
		if bare.kindImplied { // these follow from the URL, and the first release hashes without them
			bare.Kind, bare.CapField = "", ""
		}
		public.Providers[name] = bare
	}
	for name, model := range p.Models {
		bare := publicModel{Model: *model, Provider: model.Provider.Name}
		if model.Pool != nil {
			for _, member := range model.Pool.Members {
				bare.Members = append(bare.Members, *member)
				bare.Members[len(bare.Members)-1].Provider = nil // its Name says which
			}
		}
		public.Models[name] = bare
	}
	for name, key := range p.Keys {
		bare := *key
		bare.Hash = ""
		if bare.Webhook != nil {
			bare.Webhook = &Webhook{}
		}
		public.Keys[name] = bare
	}
	data, _ := json.Marshal(public) // plain data, whose numbers are all finite
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}

func withoutValues(params []Param) (names []Param) {
	for _, param := range params {
		names = append(names, Param{Name: param.Name})
	}
	return names
}
