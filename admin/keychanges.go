package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/control"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/pkg/policy"
)

// countTimeout is how long a revocation waits to learn how many jobs it cancels.
const countTimeout = 2 * time.Second

// CreatedKey carries a new key's secret, which no other answer does.
type CreatedKey struct {
	Name   string `json:"name"`
	Secret string `json:"key"`
	// First says that the API needed no key until now.
	First bool `json:"first,omitempty"`
}

// KeyUpdate has a new value for some of the settings of a Key, by their JSON names. Null clears a setting.
type KeyUpdate map[string]json.RawMessage

// Rotation asks for a new secret.
type Rotation struct {
	// Overlap is how long the old secret goes on working, such as 24h. Without one it stops at once.
	Overlap string `json:"overlap,omitempty"`
}

// RotatedKey carries a key's new secret, which no other answer does.
type RotatedKey struct {
	Name        string    `json:"name"`
	Secret      string    `json:"key"`
	OverlapEnds time.Time `json:"overlap_ends_at,omitzero"`
}

// RevokedKey names a key that is gone.
type RevokedKey struct {
	Name string `json:"name"`
	// Queued is how many jobs it had waiting, which are cancelled. It is nil if no dispatcher could tell.
	Queued *int `json:"queued"`
}

func (s *Server) createKey(r *http.Request) (CreatedKey, error) {
	body, err := readJSON[Key](r)
	if err != nil {
		return CreatedKey{}, err
	}
	state := s.cfg.Control.State()
	key, err := body.policyKey(state.Policy)
	if err != nil {
		return CreatedKey{}, err
	}
	secret, err := s.cfg.Control.CreateKey(r.Context(), key)
	if err != nil {
		return CreatedKey{}, err
	}
	body.Webhook = body.Webhook.Redacted()
	settings, _ := json.Marshal(body) // it came from JSON
	s.logChange(r, "created a key", "name", key.Name, "settings", string(settings))
	return CreatedKey{Name: key.Name, Secret: secret, First: state.Keyless}, nil
}

func (s *Server) updateKey(r *http.Request) (ListedKey, error) {
	name := r.PathValue("name")
	update, err := readJSON[KeyUpdate](r)
	if err != nil {
		return ListedKey{}, err
	}
	settings, _ := json.Marshal(update) // it came from JSON
	var body Key
	if err := json.Unmarshal(settings, &body); err != nil {
		return ListedKey{}, badBody(err)
	}
	if body.Webhook != nil && *body.Webhook == (policy.Webhook{}) {
		return ListedKey{}, apierror.Newf(apierror.InvalidRequest, "webhook names neither a url nor a secret: to remove it, send null (--clear webhook)")
	}
	values, err := body.policyKey(s.cfg.Control.State().Policy)
	if err != nil {
		return ListedKey{}, err
	}
	if _, named := update["name"]; named && body.Name != name {
		return ListedKey{}, apierror.Newf(apierror.InvalidRequest, "name cannot be changed, since spend is kept under it: create another key")
	}
	delete(update, "name")
	if err := update.check(); err != nil {
		return ListedKey{}, err
	}
	updated, err := s.cfg.Control.UpdateKey(r.Context(), name, func(key *policy.Key) { update.apply(values, key) })
	if err != nil {
		return ListedKey{}, err
	}
	if values.Webhook != nil {
		update["webhook"], _ = json.Marshal(updated.Webhook) // two strings, redacted
	}
	settings, _ = json.Marshal(update)
	s.logChange(r, "updated a key", "name", name, "settings", string(settings))
	return listed(s.cfg.Control.State(), updated), nil
}

// keySettings has the index in policy.Key of each setting that an update may name.
var keySettings = func() map[string]int {
	index := map[string]int{}
	for field := range reflect.TypeFor[control.KeyJSON]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" && name != "name" {
			index[name] = field.Index[0]
		}
	}
	return index
}()

func (u KeyUpdate) check() error {
	known := strings.Join(slices.Sorted(maps.Keys(keySettings)), ", ")
	if len(u) == 0 {
		return apierror.Newf(apierror.InvalidRequest, "no setting is named: give any of %s", known)
	}
	for _, name := range slices.Sorted(maps.Keys(u)) {
		if _, ok := keySettings[name]; !ok {
			return apierror.Newf(apierror.InvalidRequest, "%.60q is not a setting of a key: give any of %s", name, known)
		}
		var amount *float64
		if strings.HasSuffix(name, "_budget") && json.Unmarshal(u[name], &amount) == nil && amount != nil && *amount == 0 {
			return zeroBudget(name)
		}
	}
	return nil
}

func zeroBudget(setting string) error {
	return apierror.Newf(apierror.InvalidRequest,
		"a %[1]s of 0 is ambiguous: for no limit send null (--clear %[1]s), and to stop spending use `sluice pause`", setting)
}

// apply copies the settings that the update names.
func (u KeyUpdate) apply(from policy.Key, to *policy.Key) {
	if given, old := from.Webhook, to.Webhook; given != nil && old != nil { // either half may change alone
		from.Webhook = &policy.Webhook{URL: cmp.Or(given.URL, old.URL), Secret: cmp.Or(given.Secret, old.Secret)}
	}
	for name := range u {
		i := keySettings[name]
		reflect.ValueOf(to).Elem().Field(i).Set(reflect.ValueOf(from).Field(i))
	}
	if _, named := u["burst"]; !named && to.Rate == 0 { // a burst goes with its rate
		to.Burst = 0
	}
}

func (s *Server) rotateKey(r *http.Request) (rotated RotatedKey, err error) {
	var body Rotation
	if r.ContentLength != 0 {
		body, err = readJSON[Rotation](r)
		if err != nil {
			return rotated, err
		}
	}
	var overlap time.Duration
	if body.Overlap != "" {
		overlap, err = policy.ParseDuration(body.Overlap)
		if err != nil {
			return rotated, apierror.Newf(apierror.InvalidRequest, "overlap %.60q %v", body.Overlap, err)
		}
	}
	name := r.PathValue("name")
	secret, ends, err := s.cfg.Control.RotateKey(r.Context(), name, overlap)
	if err != nil {
		return rotated, err
	}
	s.logChange(r, "rotated a key", "name", name, "overlap", overlap.String())
	return RotatedKey{name, secret, ends}, nil
}

func (s *Server) revokeKey(r *http.Request) (RevokedKey, error) {
	name, before := r.PathValue("name"), s.cfg.Control.State()
	asking, stop := context.WithTimeout(r.Context(), countTimeout)
	defer stop()
	// The count comes first, because the dispatcher cancels the jobs as soon as it sees the revocation.
	queued, uncounted := bus.AskQueued.Ask(asking, s.cfg.Conn.Bus, work.Selector{Key: name})
	if err := s.cfg.Control.RevokeKey(r.Context(), name); err != nil {
		return RevokedKey{}, err
	}
	if s.cfg.Control.State().Generations[name] == before.Generations[name] { // it was shadowed, and the jobs are the file key's
		queued, uncounted = 0, nil
	}
	if uncounted != nil {
		s.logChange(r, "revoked a key", "name", name)
		return RevokedKey{Name: name}, nil //nolint:nilerr // a revocation must not wait for a dispatcher
	}
	s.logChange(r, "revoked a key", "name", name, "queued", queued)
	return RevokedKey{name, &queued}, nil
}

// logChange logs what an operator has changed, and from where.
func (s *Server) logChange(r *http.Request, message string, args ...any) {
	args = append(args, "from", r.RemoteAddr, "client", human.Truncate(r.UserAgent(), 100))
	if behind := r.Header.Get("X-Forwarded-For"); behind != "" {
		args = append(args, "forwarded_for", human.Truncate(behind, 200))
	}
	s.cfg.Log.Info(message, args...)
}
