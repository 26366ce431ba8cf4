package policy

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	_ "time/tzdata" // budgets need time zones where the host has none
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
	NoWebhook      bool // of the alerts, and of every key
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

// parse takes a file through its stages: bytes to text (text.go), text to nodes (yaml.go, node.go),
// and nodes to a Policy (read*.go), whose code sees each node as a value (value.go, scalars.go).
func parse(file string, data []byte, o Options) (*Policy, error) {
	if o.Env == nil {
		o.Env = os.LookupEnv
	}
	r := &reader{Options: o, folder: filepath.Dir(file), policy: defaults()}
	root := r.document(data)
	if len(r.mistakes) == 0 {
		r.readPolicy(value{reader: r, node: root, line: root.line})
	}
	if len(r.mistakes) > 0 {
		return nil, newError(file, r.mistakes)
	}
	r.policy.Digest = r.policy.digest()
	return r.policy, nil
}
