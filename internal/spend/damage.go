package spend

import "context"

// The streams that hold spend, for those who check them for damage.
const (
	Stream           = streamName
	CheckpointStream = "OBJ_" + checkpointBucket
	UsageStream      = "OBJ_" + archiveBucket
)

// PurgedThrough returns the last sequence that Stream no longer needs. Nothing after it is ever removed.
func (w *Writer) PurgedThrough(ctx context.Context) (uint64, error) {
	h, err := w.store.head(ctx)
	return h.Previous.Seq, err
}

// LastGap returns the last sequence that this process has had to skip because it is missing from Stream, or 0.
func (w *Writer) LastGap() uint64 { return w.store.lastGap.Load() }
