package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/bus"
)

const (
	// maxReserve bounds the disk space that is kept for the results of jobs already accepted.
	maxReserve = 256 << 20
	checkEvery = 250 * time.Millisecond
	// lowDiskSubject carries a warning at each check, and each is believed for lowDiskFor.
	lowDiskSubject = bus.Prefix + "lowdisk"
	lowDiskFor     = time.Second
)

var errLowDisk = errors.New("the disk of SLUICE_DATA_DIR is full, or nearly")

// disk is a file system's size in bytes. Some report none, and so never seem full.
type disk struct{ size, free uint64 }

func (d disk) reserve() uint64 { return min(maxReserve, d.size/4) }

func (d disk) low() bool { return d.free < d.reserve() }

// checkOpenable keeps the server from recovering its store on a full disk, since it leaves out a stream that it cannot write.
func checkOpenable(dir string) error {
	d, err := measureDisk(dir)
	if err != nil {
		return fmt.Errorf("SLUICE_DATA_DIR: %w", err)
	}
	if needed := d.reserve() / 16; d.free < needed {
		return fmt.Errorf("SLUICE_DATA_DIR: the disk is full: %s has %d KB free and needs %d KB to open", dir, d.free>>10, needed>>10)
	}
	return nil
}

func isDiskFull(err error) bool {
	return slices.ContainsFunc(diskFullErrors, func(full error) bool { return errors.Is(err, full) })
}

// Supervise looks after the server's disk until ctx ends. When that is nearly full it warns every
// process, through conn. When a write finds it full, it stops the server until there is space:
// a stream whose write has failed takes no more, and answers nobody, until it is opened again.
func (s *Server) Supervise(ctx context.Context, conn *Conn) {
	for wasLow := false; Sleep(ctx, checkEvery); {
		if inst := s.current.Load(); inst.log.diskFull.Load() || !inst.nats.JetStreamEnabled() {
			s.reopen(ctx)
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

func (s *Server) reopen(ctx context.Context) {
	s.log.Error("the disk is full or cannot be written; the store is closed until it can", "dir", s.dir)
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

// CheckDiskSpace says whether new jobs may be stored. While an embedded server's disk is down to the
// reserve that is kept for results, it returns an error for which IsFull is true.
func (c *Conn) CheckDiskSpace() error {
	heard := c.lowDiskHeard.Load()
	if heard != nil && time.Since(*heard) < lowDiskFor || c.embedded != nil && c.embedded.current.Load().log.diskFull.Load() {
		return errLowDisk
	}
	return nil
}
