package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrDirInUse says that another process has the data folder.
var ErrDirInUse = errors.New("another process is using")

// lockDir claims a store for this process. Two servers on one store would corrupt it.
func lockDir(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("SLUICE_DATA_DIR: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("SLUICE_DATA_DIR: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("SLUICE_DATA_DIR: %w %s; "+
			"to join it set SLUICE_NATS_URL (such as nats://127.0.0.1:4222), or choose another folder", ErrDirInUse, dir)
	}
	return func() { _ = lock.Unlock() }, nil
}
