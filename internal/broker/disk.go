package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/openfiles"
	"github.com/sluice/sluice/internal/tick"
)

const (
	// maxReserve bounds the disk space that is kept for the results of jobs already accepted.
	maxReserve = 256 << 20
	checkEvery = 250 * time.Millisecond
	// lowDiskSubject carries a warning at each check, and each is believed for lowDiskFor.
	lowDiskSubject = bus.Prefix + "lowdisk"
	lowDiskFor     = time.Second
)

var (
	errLowDisk = errors.New("the disk of SLUICE_DATA_DIR is full, or nearly")
	// ErrStoreClosed says that the embedded server could not write, and waits until it can.
	ErrStoreClosed = errors.New("the store in SLUICE_DATA_DIR is closed until it can be written")
)

// disk is a file system's size in bytes. Some report none, and so never seem full.
type disk struct{ size, free uint64 }

func (d disk) reserve() uint64 { return min(maxReserve, d.size/4) }

func (d disk) low() bool { return d.free < d.reserve() }

// checkOpenable keeps the server from recovering its store while it cannot write or has no files left to open,
// since it leaves out a stream that it cannot recover.
func checkOpenable(dir string) error {
	d, err := measureDisk(dir)
	if err != nil {
		return fmt.Errorf("SLUICE_DATA_DIR: %w", err)
	}
	if needed := d.reserve() / 16; d.free < needed {
		return fmt.Errorf("SLUICE_DATA_DIR: the disk is full: %s has %d KB free and needs %d KB to open", dir, d.free>>10, needed>>10)
	}
	if err := tryFiles(filepath.Join(dir, "probe")); err != nil {
		return fmt.Errorf("SLUICE_DATA_DIR: %w", err)
	}
	return nil
}

// tryFiles writes a file, and opens it as many times at once as an idle store has files open.
func tryFiles(name string) error {
	defer os.Remove(name)
	if err := os.WriteFile(name, make([]byte, 4<<10), 0o600); err != nil {
		return err
	}
	for range openfiles.ForStore / 3 {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	return nil
}

func isDiskFull(err error) bool {
	return slices.ContainsFunc(diskFullErrors, func(full error) bool { return errors.Is(err, full) })
}

// Supervise looks after the server's disk until ctx ends. When that is nearly full it warns every
// process, through conn. When a write fails, it stops the server until it can write again:
// a stream whose write has failed takes no more, and answers nobody, until it is opened again.
func (s *Server) Supervise(ctx context.Context, conn *Conn) {
	for wasLow := false; tick.Wait(ctx, checkEvery); {
		if err := s.current.Load().failure(); err != nil {
			s.reopen(ctx, err)
		}
		d, err := measureDisk(s.dir)
		low := err == nil && d.low()
		switch {
		case low && !wasLow:
			s.log.Error("the disk is nearly full; new jobs get 503 until there is room", "dir", s.dir, "free_mb", d.free>>20, "needed_mb", d.reserve()>>20)
		case wasLow && !low:
			s.log.Info("the disk has room for new jobs again", "dir", s.dir)
		}
		wasLow = low
		if low {
			_ = conn.NATS.Publish(lowDiskSubject, nil) // there is another at the next check
		}
	}
}

func (s *Server) reopen(ctx context.Context, cause error) {
	s.log.Error("the disk is full or cannot be written; the store is closed until it can", "dir", s.dir, "error", cause)
	s.current.Load().stop()
	var lastError string
	for Sleep(ctx, time.Second) {
		err := s.start()
		if err == nil {
			s.log.Info("the store is open again", "dir", s.dir)
			return
		}
		if err.Error() != lastError {
			lastError = err.Error()
			s.log.Warn("cannot open the store yet", "error", err)
		}
	}
}

func (c *Conn) hearLowDisk(*nats.Msg) { c.lowDiskHeard.Store(new(time.Now())) }

// CheckOwnStore returns an ErrStoreClosed while this process's embedded server cannot write.
func (c *Conn) CheckOwnStore() error {
	if c.embedded == nil {
		return nil
	}
	if err := c.embedded.current.Load().failure(); err != nil {
		return fmt.Errorf("%w: %w", ErrStoreClosed, err)
	}
	return nil
}

// CheckDiskSpace says whether new jobs may be stored. While an embedded server's disk is down to the
// reserve that is kept for results, it returns an error for which IsFull is true. Otherwise it is CheckOwnStore.
func (c *Conn) CheckDiskSpace() error {
	heard := c.lowDiskHeard.Load()
	closed := c.CheckOwnStore()
	if heard != nil && time.Since(*heard) < lowDiskFor || isDiskFull(closed) {
		return errLowDisk
	}
	return closed
}
