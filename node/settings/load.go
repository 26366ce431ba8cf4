package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/kelseyhightower/envconfig"
)

// ErrNoPolicy is among Load's errors when nothing says which provider to call.
var ErrNoPolicy = errors.New("no provider to call: set SLUICE_PROVIDER_URL and SLUICE_PROVIDER_KEY, " +
	"or SLUICE_POLICY to a policy file; to try Sluice without a provider, run `sluice demo`")

// Defaults returns the settings of a process with an empty environment.
func Defaults() Settings {
	var s Settings
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		decoder := decoderFor(field, value)
		if err := decoder.Decode(field.Tag.Get("default")); err != nil {
			panic(fmt.Sprintf("the default of Settings.%s %v", field.Name, err))
		}
	}
	return s
}

// Load reads the environment. Its error names every variable that is wrong, one on a line.
func Load() (Settings, error) { return LoadWithPolicy("") }

// LoadWithPolicy is Load with a policy file that, unless its path is empty, replaces SLUICE_POLICY.
func LoadWithPolicy(path string) (Settings, error) {
	l := loader{settings: Defaults()}
	l.readVariables()
	s := &l.settings
	s.Policy = cmp.Or(path, s.Policy)
	if !s.Has(Ingress) && !isSet("SLUICE_ADMIN_LISTEN") {
		s.AdminListen = "127.0.0.1:0" // any free port, so that workers can share a host
	}
	l.checkTLS()
	l.checkAdminToken()
	l.checkPorts()
	l.checkNATS()
	l.checkPolicySource()
	l.checkUnknown()
	return l.settings, errors.Join(l.errs...)
}

// A loader builds one Settings, and gathers its mistakes.
type loader struct {
	settings Settings
	errs     []error
}

func (l *loader) fail(variable, format string, args ...any) {
	l.errs = append(l.errs, fmt.Errorf("%s: %s", variable, fmt.Sprintf(format, args...)))
}

// isSet takes an empty variable for an unset one, since Compose passes unset ones so. envconfig does not.
func isSet(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

// readVariables overwrites the default of each setting whose variable is set and valid.
// envconfig stops at a struct's first mistake, so each field is given to it as a struct of its own.
func (l *loader) readVariables() {
	for field, value := range reflect.ValueOf(&l.settings).Elem().Fields() {
		variable := field.Tag.Get("envconfig")
		if !isSet(variable) {
			continue
		}
		field.Type = reflect.TypeFor[envconfig.Decoder]()
		spec := reflect.New(reflect.StructOf([]reflect.StructField{field}))
		spec.Elem().Field(0).Set(reflect.ValueOf(decoderFor(field, value)))
		err := envconfig.Process("", spec.Interface())
		if mistake, ok := errors.AsType[*envconfig.ParseError](err); ok {
			l.fail(variable, "%q %v", strings.TrimSpace(mistake.Value), mistake.Err)
		} else if err != nil {
			l.fail(variable, "%v", err)
		}
	}
}
