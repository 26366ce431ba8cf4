package policy

import (
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/internal/secretfile"
)

// SecretFiles returns the path of each key_file that was read. When one changes, load the policy again.
func (p *Policy) SecretFiles() []string { return slices.Clone(p.secretFiles) }

// keyOrFile returns the secret that a section gives as key, or as key_file.
func (f fields) keyOrFile(unneeded bool) (string, bool) {
	file := f["key_file"]
	switch {
	case !file.given():
		return f["key"].secret(unneeded)
	case f["key"].given():
		file.fail("stands in for key: remove one of the two")
		return "", false
	}
	typed, ok := file.secret(unneeded)
	if !ok {
		return "", false
	}
	r, path := file.reader, typed
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, path)
	}
	secret, err := secretfile.Read(path)
	switch {
	case err == nil:
		r.policy.secretFiles = append(r.policy.secretFiles, path)
	case filepath.Base(typed) == typed && filepath.Ext(typed) == "": // it may be the secret itself
		file.fail("%v", err)
	default:
		file.fail("%s: %v", path, err)
	}
	return secret, err == nil
}
