package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

// Publishing would give a message a new sequence and time. Only the server's API for restoring a snapshot keeps them,
// so each stream is turned into a snapshot as it is sent.

const (
	maxChunkBytes = 256 << 10
	// beginTimeout is short because a request that an election swallows is tried again.
	beginTimeout = 15 * time.Second
)

// checkServer refuses a server that would fail halfway.
func checkServer(conn *broker.Conn, largestMessage int) error {
	version := conn.NATS.ConnectedServerVersion()
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 15 {
		return fmt.Errorf("a restore needs NATS 2.15 or later, and the server is %s: upgrade it first", version)
	}
	if limit := conn.NATS.MaxPayload(); int64(largestMessage) > limit {
		return fmt.Errorf("the backup has a message of %d bytes, and the NATS server's max_payload is %d: raise it first", largestMessage, limit)
	}
	if conn.Replicas > 1 && conn.NATS.ConnectedClusterName() == "" {
		return fmt.Errorf("SLUICE_REPLICAS=%d needs a NATS cluster", conn.Replicas)
	}
	return nil
}

// upload creates a stream with what the file has for it.
func upload(ctx context.Context, conn *broker.Conn, f *File, s *stream, replicas int) error {
	config := s.Config
	config.Replicas, config.Placement = replicas, nil
	state := snapshotState{Messages: s.messages, Bytes: s.bytes, FirstSeq: s.firstSeq, LastSeq: s.LastSeq}
	if s.LastSeq == 0 {
		state.FirstSeq = 0
	}
	request, err := json.Marshal(struct {
		Config jetstream.StreamConfig `json:"config"`
		State  snapshotState          `json:"state"`
	}{config, state})
	if err != nil {
		return err
	}
	begun, err := askServer(ctx, conn, jetstream.DefaultAPIPrefix+"STREAM.RESTORE."+config.Name, request, beginTimeout)
	if err != nil {
		return err
	}
	send := func(chunk []byte) error {
		_, err := askServer(ctx, conn, begun.DeliverSubject, chunk, outageTimeout)
		return err
	}
	compressed := s2.NewWriter(chunker{min(maxChunkBytes, int(conn.NATS.MaxPayload())), send}, s2.WriterConcurrency(1))
	if err := writeSnapshot(compressed, f, s, state); err != nil {
		return err
	}
	if err := compressed.Close(); err != nil {
		return err
	}
	return send(nil) // which the server answers once the stream is made
}

type snapshotState struct {
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	FirstSeq uint64 `json:"first_seq"`
	LastSeq  uint64 `json:"last_seq"`
}

// writeSnapshot writes the stream's state, its messages, and an empty entry that marks the end.
func writeSnapshot(out io.Writer, f *File, s *stream, state snapshotState) error {
	snapshot := archive.NewWriter(out)
	put := func(m *message) error {
		header := m.wireHeader()
		err := snapshot.WriteHeader(&archive.Header{
			Name: m.Subject, Sequence: m.Seq, Timestamp: m.Time, HeaderSize: int64(len(header)), PayloadSize: int64(len(m.Data)),
		})
		if err == nil {
			_, err = snapshot.Write(append(header, m.Data...))
		}
		return err
	}
	stateJSON, _ := json.Marshal(state) // it is four numbers
	if err := put(&message{Subject: "state.json", Data: stateJSON}); err != nil {
		return err
	}
	err := f.read(s, func(m *message) error {
		if m.Seq < s.replaced[m.Subject] { // a queued job would run again once its result had expired
			return nil
		}
		return put(m)
	})
	if err != nil {
		return err
	}
	return errors.Join(put(&message{}), snapshot.Close())
}

// A chunker sends what is written to it in pieces of at most size bytes.
type chunker struct {
	size int
	send func([]byte) error
}

func (c chunker) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, c.size) {
		if err := c.send(chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

type serverAnswer struct {
	Error          *jetstream.APIError `json:"error"`
	DeliverSubject string              `json:"deliver_subject"`
}

func askServer(ctx context.Context, conn *broker.Conn, subject string, data []byte, timeout time.Duration) (answer serverAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := conn.NATS.RequestWithContext(ctx, subject, data)
	if err != nil || len(reply.Data) == 0 {
		return answer, err
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return answer, err
	}
	if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, nil
}
