package spend

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// putObject stores a checkpoint or a day of usage, as gob compressed with gzip.
func putObject[T totals | dailyUsage](ctx context.Context, bucket jetstream.ObjectStore, name string, value *T) error {
	var data bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(zip).Encode(value), zip.Close()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(uint64(data.Len())))
	defer cancel()
	_, err := bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Metadata: map[string]string{"format": strconv.Itoa(format)}}, &data)
	return err
}

func getObject[T totals | dailyUsage](ctx context.Context, bucket jetstream.ObjectStore, name string, value *T) error {
	asking, cancel := context.WithTimeout(ctx, transferTimeout(0))
	defer cancel()
	info, err := bucket.GetInfo(asking, name)
	if err != nil {
		return err
	}
	if v, _ := strconv.Atoi(info.Metadata["format"]); v > format {
		return errNewerFormat
	}
	ctx, cancel = context.WithTimeout(ctx, transferTimeout(info.Size))
	defer cancel()
	data, err := bucket.GetBytes(ctx, name)
	if err != nil {
		return err
	}
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return gob.NewDecoder(zip).Decode(value)
}

// transferTimeout is how long an object may take, at a megabyte a second, before it is taken for lost.
func transferTimeout(size uint64) time.Duration {
	return 3*time.Second + time.Duration(size)*time.Microsecond
}
