package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/sluice/sluice/internal/secretfile"
	"github.com/sluice/sluice/internal/tick"
	"github.com/sluice/sluice/pkg/policy"
)

const (
	filePollEvery = 200 * time.Millisecond
	// A refused policy is tried again so often, since it may name a key_file that is yet to appear.
	refusedRetryEvery = time.Second
)

// WatchFile reloads the policy when the content at path or of a key_file changes, and at each signal on hup, until ctx ends.
// A file that cannot be used leaves the old policy in force, and sets the State's FileError.
//
// Content is compared rather than events or times, which makes renames and swapped symlinks no special case.
// A change counts once two polls in a row agree, so that a file is not read while it is being written.
func (c *Control) WatchFile(ctx context.Context, path string, load func() (*policy.Policy, error), hup <-chan os.Signal) {
	var polls <-chan time.Time
	if info, err := os.Stat(path); path != "" && (err != nil || info.Mode().IsRegular()) { // a pipe can be read only once
		polls = tick.Next(filePollEvery)
	}
	// Nothing counts as handled at first: the file may have changed since the process read it.
	var last, handled fileContent
	var tried time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-hup:
			c.log.Info("reading the policy again on a signal")
			c.reload(load())
		case <-polls:
			current := c.readContent(path)
			retry := c.State().FileError != "" && time.Since(tried) >= refusedRetryEvery
			if current == last && (current != handled || retry) {
				p, err := load()
				if c.readContent(path) == current { // or else it changed during the load
					c.reload(p, err)
					handled, tried = current, time.Now()
				}
			}
			last, polls = current, tick.Next(filePollEvery)
		}
	}
}

// fileContent is what one poll found. Its zero value differs from that of any poll.
type fileContent struct {
	data, secrets    string
	polled, readable bool
}

func (c *Control) readContent(path string) fileContent {
	var secrets []byte
	inForce, _ := c.sources()
	for _, file := range inForce.SecretFiles() {
		secret, err := secretfile.Read(file)
		secrets = fmt.Appendln(secrets, secret, err)
	}
	data, err := policy.ReadFile(path)
	return fileContent{data: string(data), secrets: string(secrets), polled: true, readable: err == nil}
}

func (c *Control) reload(p *policy.Policy, err error) {
	if err == nil {
		err = c.checkPolicy(p)
	}
	if err != nil {
		if err.Error() != c.State().FileError {
			c.log.Error("the policy file is refused; the old policy stays in force", "error", err)
			c.update(func() { c.fileError = err.Error() })
		}
		return
	}
	// Digests cannot tell: they leave out the secrets, which may be all that changed.
	if old, _ := c.sources(); !reflect.DeepEqual(old, p) || c.State().FileError != "" {
		c.SetPolicy(p)
		c.log.Info("policy reloaded", "digest", p.Digest)
		c.logKeyChanges(old, p)
	}
}

func (c *Control) logKeyChanges(old, p *policy.Policy) {
	for name, key := range p.Keys {
		if before := old.Keys[name]; before == nil {
			c.log.Info("added a key", "name", name, "from", "the policy file")
		} else if !reflect.DeepEqual(before, key) {
			c.log.Info("updated a key", "name", name, "new_secret", before.Hash != key.Hash, "from", "the policy file")
		}
	}
	for name := range old.Keys {
		if p.Keys[name] == nil {
			c.log.Info("removed a key", "name", name, "from", "the policy file")
		}
	}
}

// checkPolicy finds what is wrong with a valid policy, given the one in force and the created keys.
func (c *Control) checkPolicy(p *policy.Policy) error {
	old, r := c.sources()
	if len(old.Keys) > 0 && len(p.Keys) == 0 && !r.Keyed && !p.AllowAnonymous {
		return errors.New("the policy file has no keys any more, which would open the API to anyone: " +
			"put a key back, or set allow_anonymous: true")
	}
	if err := r.checkKeys(p); err != nil {
		return fmt.Errorf("the policy does not fit %w", err)
	}
	return nil
}
