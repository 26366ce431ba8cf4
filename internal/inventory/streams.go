package inventory

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/human"
	"github.com/sluice/sluice/internal/issued"
	"github.com/sluice/sluice/internal/spend"
	"github.com/sluice/sluice/internal/store"
)

const (
	controlStream = "KV_SLUICE_CONTROL"
	whatKeys      = "keys"
)

// watched is a stream whose loss matters. Leases, buckets, homes and sent alerts mend themselves, and nothing rests on the request log.
type watched struct {
	name, what string
	// maxWrite is the most that one write adds. A crash can tear the last, which nobody was told is stored.
	maxWrite uint64
	effect   string
}

var streams = []watched{
	{store.JobStream, "jobs", 64 << 10, "Jobs or results that they held are gone, and a job whose result is gone may run again."},
	{store.BlobStream, "bodies", 1 << 20, "Jobs whose requests they held cannot run, and answers that they held cannot be read."},
	{store.FinishedStream, "results", 4 << 10, "The jobs that they named can be read by id, but are not listed."},
	{store.EventStream, "events", 4 << 10, "Keys' webhooks will not hear of the batches and jobs that they named. Those can still be listed."},
	{batch.RecordStream, "batches", 64 << 10, "Files and batches that they named are gone, and give 404. A batch that is back at an earlier point sends some lines again."},
	{batch.ContentStream, "files", 1 << 20, "Files that they held cannot be read, and a batch whose input is among them fails."},
	{spend.Stream, "spend", 2 << 20, "The spend that they held is not counted, so budgets allow that much more."},
	{spend.CheckpointStream, "spend", 1 << 20, "They held totals of spend. If both copies are gone, no dispatcher starts until a backup is restored."},
	{spend.UsageStream, "usage", 1 << 20, "They held the usage of past days."},
	{issued.Stream, "ids", 4 << 10, "They said whose stored responses and conversations are. Those count as never seen, and are open to any key that knows their ids."},
	{controlStream, whatKeys, 1 << 20, "Created keys and pauses are gone or out of date: callers may get 401, and a revoked key may work again. Check `sluice keys list`."},
}

// streamMark is a stream's state when it was last checked. It has the damage too, so that each is reported once.
type streamMark struct {
	LastSeq   uint64 `json:"last_seq"`
	Holes     uint64 `json:"holes,omitempty"`      // messages that are gone, where none is ever removed
	LostMsgs  uint64 `json:"lost_msgs,omitempty"`  // what the server says that it has cut off, since it started
	LostBytes uint64 `json:"lost_bytes,omitempty"` // it does not always know how many messages that was
	// These are noted for a stream that grows shorter only as its oldest messages go.
	FirstSeq uint64 `json:"first_seq,omitempty"`
	Msgs     uint64 `json:"msgs,omitempty"`
}

// checkStreams notes the streams' losses in the record, and marks them anew.
func (inv *Inventory) checkStreams(ctx context.Context, r *record) error {
	marks := map[string]streamMark{}
	for _, stream := range streams {
		before := r.Streams[stream.name]
		now, err := inv.mark(ctx, stream.name)
		if err != nil {
			return err
		}
		marks[stream.name] = now
		lost := stream.describeLoss(before, now)
		if lost != "" {
			text := fmt.Sprintf("Stream %s has lost %s. %s", stream.name, lost, stream.effect)
			if stream.name == spend.Stream && r.Spent > 0 {
				text += fmt.Sprintf(" Before the loss, %s had been spent on %s.", r.Spent, r.Day)
			}
			inv.addLoss(r, stream.what, text)
		}
		if (stream.name == store.JobStream || stream.name == store.BlobStream) && (lost != "" || now.LostBytes > before.LostBytes) {
			r.Audited, r.Damaged = "", true
		}
	}
	r.Streams = marks
	r.Jobs.Seq = min(r.Jobs.Seq, marks[store.JobStream].LastSeq) // lost sequences are given out again
	return nil
}

// describeLoss says what a stream has lost between two marks, or returns "".
func (w watched) describeLoss(before, now streamMark) string {
	shrunk := increase(now.Msgs+increase(before.FirstSeq, now.FirstSeq), before.Msgs)
	messages := max(increase(now.LastSeq, before.LastSeq)+increase(before.Holes, now.Holes), increase(before.LostMsgs, now.LostMsgs), shrunk)
	switch bytes := increase(before.LostBytes, now.LostBytes); {
	case messages > 0:
		return "at least " + human.Count(int(messages), "record")
	case bytes > w.maxWrite:
		return human.Sprintf("%d bytes of records", bytes)
	}
	return ""
}

func increase(from, to uint64) uint64 { return max(from, to) - from }

// streamInfo is the part of the server's answer that is needed. The client library leaves out what is lost.
type streamInfo struct {
	Error   *jetstream.APIError    `json:"error"`
	Cluster *jetstream.ClusterInfo `json:"cluster"`
	State   struct {
		jetstream.StreamState

		Lost struct {
			Msgs  []uint64 `json:"msgs"`
			Bytes uint64   `json:"bytes"`
		} `json:"lost"`
	} `json:"state"`
}

func (inv *Inventory) mark(ctx context.Context, name string) (mark streamMark, err error) {
	reply, err := inv.conn.NATS.RequestWithContext(ctx, "$JS.API.STREAM.INFO."+name, nil)
	if err != nil {
		return mark, err
	}
	var info streamInfo
	switch err := json.Unmarshal(reply.Data, &info); {
	case err != nil:
		return mark, err
	case info.Error != nil && info.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return mark, nil
	case info.Error != nil:
		return mark, info.Error
	case info.Cluster != nil && info.Cluster.Leader == "":
		return mark, fmt.Errorf("stream %s has no leader", name)
	}
	state := info.State
	mark = streamMark{LastSeq: state.LastSeq, LostMsgs: uint64(len(state.Lost.Msgs)), LostBytes: state.Lost.Bytes}
	switch name {
	case controlStream: // which keeps its last message alone
		mark.Holes = increase(state.Msgs, max(min(1, state.LastSeq), increase(max(1, state.FirstSeq), state.LastSeq+1)))
	case issued.Stream:
		mark.FirstSeq, mark.Msgs = state.FirstSeq, state.Msgs
	case spend.Stream:
		purged, err := inv.spend.PurgedThrough(ctx)
		if err != nil {
			return mark, err
		}
		mark.Holes = increase(state.Msgs, increase(purged, state.LastSeq))
	}
	return mark, nil
}
