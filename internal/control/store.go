package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/broker"
)

const (
	bucket    = "SLUICE_CONTROL"
	recordKey = "state"

	maxRecordSize = 900 << 10 // within a stock server's max_payload
	// changeTimeout is long enough for a NATS cluster to elect a new leader.
	changeTimeout = 15 * time.Second
)

// change edits the record, and returns once this process's State shows the result.
// edit may run several times; retried tells it that an earlier edit may have been stored.
func (c *Control) change(ctx context.Context, edit func(r *record, retried bool) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	retried, stored := false, false
	err := broker.Retry(ctx, func(ctx context.Context) error {
		r, seq, err := c.sync(ctx)
		if err != nil || stored {
			return err
		}
		if err := edit(&r, retried); err != nil {
			return broker.Final(err)
		}
		retried = true
		if err := c.store(ctx, r, seq); err != nil {
			return err
		}
		stored = true
		_, _, err = c.sync(ctx)
		return err
	})
	if _, isProblem := errors.AsType[*apierror.Problem](err); err == nil || isProblem {
		return err
	}
	return apierror.Newf(apierror.StoreUnavailable, "the change is not confirmed, and may or may not be stored: %v", err)
}

// store replaces the record, unless another process has done so since the expected sequence.
func (c *Control) store(ctx context.Context, r record, expected uint64) error {
	r.Version, r.Edition = formatVersion, edition
	data, err := json.Marshal(r)
	if err != nil {
		return broker.Final(err)
	}
	if len(data) > maxRecordSize {
		return broker.Final(invalidf("created keys and pauses would take more than %dKB: revoke or resume some", maxRecordSize>>10))
	}
	kv, err := c.conn.JS.KeyValue(ctx, bucket)
	if err != nil {
		return err
	}
	_, err = kv.Update(ctx, recordKey, data, expected)
	return err
}

var errReadAgain = errors.New("the record has been mended, and must be read again")

// revision identifies a stored record. The time tells it from one of a bucket that was lost and made again.
type revision struct {
	seq      uint64
	storedAt int64
}

// sync puts the latest record in force, and returns a copy of it with the sequence that replacing it must expect.
func (c *Control) sync(ctx context.Context) (record, uint64, error) {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	// Only the stream's leader says which record is the latest; a KV get may be answered by a replica that lags.
	stream, err := c.stream(ctx)
	if err != nil {
		return record{}, 0, err
	}
	var latest revision
	if state := stream.CachedInfo().State; state.Msgs > 0 {
		latest = revision{state.LastSeq, state.LastTime.UnixNano()}
	}
	if latest != c.seen {
		r, err := readRecord(ctx, stream, latest.seq)
		if err != nil {
			return record{}, 0, err
		}
		_, before := c.sources()
		if whole, dropped := r.withDropped(before); dropped {
			c.log.Warn("an older Sluice dropped some settings of keys or pauses, which are being put back: finish the upgrade")
			return record{}, 0, cmp.Or(c.store(ctx, whole, latest.seq), errReadAgain)
		}
		c.seen = latest
		c.update(func() {
			r.Keyed = r.Keyed || c.record.Keyed // losing the store does not open the API either
			c.record = r
		})
	}
	_, r := c.sources()
	return r.clone(), latest.seq, nil
}

// stream returns the stream behind the KV bucket, and creates the bucket if it is missing.
func (c *Control) stream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.conn.JS.Stream(ctx, "KV_"+bucket)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	_, err = c.conn.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: bucket, Description: "Sluice: created keys and pauses",
		Storage: jetstream.FileStorage, Replicas: c.conn.Replicas,
	})
	if err != nil {
		return nil, fmt.Errorf("create bucket %s: %w", bucket, finalIfMisconfigured(err))
	}
	return c.conn.JS.Stream(ctx, "KV_"+bucket)
}

// finalIfMisconfigured marks an error that no retry can cure.
func finalIfMisconfigured(err error) error {
	const replicasNeedCluster = 10074
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == replicasNeedCluster {
		return broker.Final(fmt.Errorf("SLUICE_REPLICAS above 1 needs a NATS cluster: %w", err))
	}
	return err
}

func readRecord(ctx context.Context, stream jetstream.Stream, seq uint64) (record, error) {
	if seq == 0 {
		return record{}, nil
	}
	msg, err := stream.GetMsg(ctx, seq)
	if err != nil {
		return record{}, fmt.Errorf("read bucket %s: %w", bucket, err)
	}
	r, err := decodeRecord(msg.Data)
	if err != nil {
		return record{}, broker.Final(err)
	}
	return r, nil
}
