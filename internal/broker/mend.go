package broker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/bus"
)

// A server older than 2.11 makes a stream without lifetimes, and stores each message's own as a plain header.
// Once the server is upgraded the stream refuses such messages, until lifetimes are turned on. Even then the server
// need not notice those that it has already. So the stream's metadata notes where they end, and Sluice removes them.
const (
	unexpiredKey = "sluice_unexpired_through"
	// minMendPause keeps messages that expire one after another from costing a scan each.
	minMendPause = 5 * time.Minute
)

// allowLifetimes turns lifetimes on in a stream that was made without.
func (c *Conn) allowLifetimes(ctx context.Context, info *jetstream.StreamInfo) (stream jetstream.Stream, err error) {
	cfg := info.Config
	cfg.AllowMsgTTL, cfg.Metadata = true, map[string]string{unexpiredKey: strconv.FormatUint(info.State.LastSeq, 10)}
	maps.Copy(cfg.Metadata, info.Config.Metadata)
	err = Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = c.JS.UpdateStream(ctx, cfg)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("turn on allow_msg_ttl in stream %s: %w", cfg.Name, err)
	}
	if !stream.CachedInfo().Config.AllowMsgTTL {
		return nil, fmt.Errorf("stream %s does not take allow_msg_ttl: upgrade every NATS server of the cluster to 2.11 or later", cfg.Name)
	}
	return stream, nil
}

// ExpireOldMessages removes the messages that an old server stored, as their lifetimes end.
// It returns when none is left, which as a rule is at once, or when ctx ends.
func (c *Conn) ExpireOldMessages(ctx context.Context, log *slog.Logger) {
	for {
		next, err := c.expireOldMessages(ctx)
		pause := max(minMendPause, next.Sub(c.Clock.Now()))
		switch {
		case ctx.Err() != nil, err == nil && next.IsZero():
			return
		case err != nil:
			log.Debug("cannot look for what an old NATS server left; trying again", "error", err)
			pause = 10 * time.Second
		}
		Sleep(ctx, pause)
	}
}

// expireOldMessages removes those that are due, and returns when the next is. That is zero if there is none.
func (c *Conn) expireOldMessages(ctx context.Context) (next time.Time, err error) {
	list := c.JS.ListStreams(ctx, jetstream.WithStreamListSubject(bus.Prefix+">"))
	var mended []*jetstream.StreamInfo
	for info := range list.Info() {
		if unexpiredThrough(info) > 0 {
			mended = append(mended, info)
		}
	}
	for _, info := range mended {
		stream, err := c.JS.Stream(ctx, info.Config.Name)
		if err != nil {
			return next, err
		}
		through := unexpiredThrough(info)
		err = c.Scan(ctx, stream, 0, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			lifetime := Lifetime(msg.Headers())
			switch due := meta.Timestamp.Add(lifetime); {
			case meta.Sequence.Stream > through:
				return ErrDone
			case lifetime == 0:
			case due.Before(c.Clock.Now()):
				return Remove(ctx, stream, meta.Sequence.Stream)
			case next.IsZero() || due.Before(next):
				next = due
			}
			return nil
		})
		if err != nil {
			return next, err
		}
	}
	return next, list.Err()
}

// unexpiredThrough returns the last sequence that an old server stored, or 0 if the stream has none of those.
func unexpiredThrough(info *jetstream.StreamInfo) uint64 {
	through, _ := strconv.ParseUint(info.Config.Metadata[unexpiredKey], 10, 64) // most streams have no such note
	if info.State.FirstSeq > through {
		return 0
	}
	return through
}
