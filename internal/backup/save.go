package backup

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Save puts what write produces in a file that only its owner can read. The path changes only
// once the backup is whole, checked and on the disk, so a failure leaves an earlier one as it was.
func Save(path string, write func(io.Writer) error) (Summary, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Summary{}, fmt.Errorf("%s is not a plain file: name one, such as sluice.backup", path)
	}
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return Summary{}, err
	}
	defer os.Remove(partial.Name()) //nolint:errcheck // after the rename there is none
	defer partial.Close()
	if err := write(partial); err != nil {
		return Summary{}, err
	}
	file, err := Open(partial)
	if err != nil {
		return Summary{}, err
	}
	if err := partial.Sync(); err != nil {
		return Summary{}, err
	}
	if err := partial.Close(); err != nil {
		return Summary{}, err
	}
	return file.Summary, os.Rename(partial.Name(), path)
}
