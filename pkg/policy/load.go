package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	_ "time/tzdata" // budgets need time zones where the host has none
)

// The most that a policy may hold.
const (
	MaxFileSize  = 1 << 20
	MaxKeys      = 1000
	maxModels    = 1000
	maxProviders = 1000
	maxTiers     = 1000
	maxFallbacks = 16
	maxParams    = 64
	maxName      = 200
	maxSecret    = 8192
)

// Options says how a policy is read. The zero value reads the process's environment, and needs every secret.
type Options struct {
	Env     func(name string) (value string, ok bool) // nil is os.LookupEnv
	Secrets Secrets
}

// Secrets names the secrets that a process does without. They are left empty in its Policy,
// and their variables need not be set.
type Secrets struct {
	NoProviderKeys bool // also the values of the providers' headers and query
	NoCallerKeys   bool
	NoWebhook      bool
}

// Load reads a policy file. Mistakes in it are reported together, as an *Error.
func Load(path string, o Options) (*Policy, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, o)
}

// ReadFile returns a policy file's bytes, but no more than it takes to tell that there are too many.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the policy: %w", err)
	}
	return data, nil
}

// Parse reads a policy from YAML. Mistakes in it are reported together, as an *Error.
func Parse(data []byte, o Options) (*Policy, error) { return parse("policy", data, o) }

func parse(file string, data []byte, o Options) (*Policy, error) {
	if o.Env == nil {
		o.Env = os.LookupEnv
	}
	r := &reader{Options: o, policy: defaults()}
	if root := r.document(data); len(r.mistakes) == 0 {
		r.readPolicy(value{reader: r, node: root, line: root.line})
	}
	if len(r.mistakes) > 0 {
		return nil, newError(file, r.mistakes)
	}
	r.policy.Digest = r.policy.digest()
	return r.policy, nil
}

// Variables returns the names of the environment variables that a policy file mentions.
func Variables(data []byte) (names []string) {
	for _, ref := range reference.FindAllString(decode(data), -1) {
		if part := variableForm.FindStringSubmatch(ref); part != nil {
			names = append(names, part[1])
		}
	}
	return names
}

// Single is all that a policy of one provider needs.
type Single struct {
	URL, Key       string
	Limits         Limits
	AllowAnonymous bool
}

// SingleProvider returns the policy that stands in for a file: one provider that speaks
// every API and takes any model name, under one shared limit. Its error is about the address or the key.
func SingleProvider(s Single) (*Policy, error) {
	base, query, err := parseBaseURL(s.URL)
	if err != nil {
		return nil, fmt.Errorf("the provider's URL %w", err)
	}
	if !fitsHeader(s.Key) {
		return nil, errors.New("the provider's key has a line break or a control character: copy it again")
	}
	p := defaults()
	p.AllowAnonymous = s.AllowAnonymous
	provider := &Provider{
		Limits: s.Limits.withDefaults(), Name: "default", URL: base, Key: s.Key, Query: query,
		APIs: allAPIs(), IncludeUsage: true,
	}
	p.Providers[provider.Name] = provider
	model := newModel(Wildcard)
	model.setFirstTarget(&Target{Limits: Limits{}.withDefaults(), Provider: provider, Timeouts: p.Timeouts})
	p.Models[Wildcard] = model
	p.Digest = p.digest()
	return p, nil
}

// WithKeys returns a copy that has further keys. Where a name clashes, the policy's own key stays.
// The digest is that of the original.
func (p *Policy) WithKeys(extra []*Key) *Policy {
	joined := *p
	joined.Keys = make(map[string]*Key, len(p.Keys)+len(extra))
	for _, key := range extra {
		joined.Keys[key.Name] = key
	}
	maps.Copy(joined.Keys, p.Keys)
	return &joined
}

// digest hashes what the policy means, rather than how it was written, with its secrets left out.
func (p *Policy) digest() string {
	type publicModel struct {
		Model
		Provider string
	}
	public := struct {
		Policy
		Providers map[string]Provider
		Models    map[string]publicModel
		Keys      map[string]any
		Timezone  string
	}{*p, map[string]Provider{}, map[string]publicModel{}, map[string]any{}, p.Budget.Timezone.String()}
	public.Alerts.Webhook = ""
	for name, provider := range p.Providers {
		bare := *provider
		bare.Key, bare.Headers, bare.Query = "", withoutValues(bare.Headers), withoutValues(bare.Query)
		public.Providers[name] = bare
	}
	for name, model := range p.Models {
		public.Models[name] = publicModel{*model, model.Provider.Name}
	}
	for name, key := range p.Keys {
		public.Keys[name] = key.digestForm()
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

func (l Limits) withDefaults() Limits {
	l.Burst = max(1, l.Burst)
	l.TokenBurst = cmp.Or(l.TokenBurst, (l.TPM+59)/60)
	return l
}
