// Package backup copies the store to one file while Sluice runs, and puts such a file back.
//
// A file is one line that names its format, and then a zip archive. The archive has a manifest, and each stream's
// messages in one or more segments. A message keeps its sequence and its time, since records refer to each other by
// the one and expire by the other. Nothing in the file depends on the NATS account or on the number of replicas.
package backup

import (
	"archive/zip"
	"bufio"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/broker"
)

const (
	firstLine    = "sluice backup, format %d\n"
	manifestName = "manifest.json"

	// fileFormat is the version of the file, and storedFormat the highest of what is in it that this version reads.
	fileFormat   = 1
	storedFormat = 1
)

type manifest struct {
	Taken   time.Time `json:"taken"`
	Streams []*stream `json:"streams"`
}

type stream struct {
	Config jetstream.StreamConfig `json:"config"`
	// BeganAt is where the stream ended when the backup began, and LastSeq how far it is copied.
	BeganAt  uint64   `json:"began_at"`
	LastSeq  uint64   `json:"last_seq"`
	Segments []string `json:"segments"`

	// The rest is learnt by checking the file.
	firstSeq, messages, bytes uint64
	// replaced has, by subject, the sequence of a rollup that was stored during the backup. What it removed may be in the file.
	replaced map[string]uint64
}

// A segment is a run of these, as gob compressed with S2.
type message struct {
	Seq     uint64
	Time    int64 // Unix nanoseconds
	Subject string
	Header  nats.Header
	Data    []byte
}

func (m *message) isRollup() bool {
	return m.Header.Get(jetstream.MsgRollup) == jetstream.MsgRollupSubject
}

// wireHeader returns the header as the server stores it.
func (m *message) wireHeader() []byte {
	if len(m.Header) == 0 {
		return nil
	}
	wire := []byte("NATS/1.0\r\n")
	for name, values := range m.Header {
		for _, value := range values {
			wire = fmt.Appendf(wire, "%s: %s\r\n", name, value)
		}
	}
	return append(wire, "\r\n"...)
}

// Summary says what a backup holds.
type Summary struct {
	Taken time.Time `json:"taken"`
	Jobs  int       `json:"jobs"` // queued and finished
	Bytes int64     `json:"bytes"`
}

// File is a backup that has been read through and found whole.
type File struct {
	Summary

	source         *os.File
	manifest       manifest
	archive        *zip.Reader
	largestMessage int
}

// Open checks a backup from end to end. The caller keeps the file open for as long as it uses the result.
func Open(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	start, _ := bufio.NewReader(io.NewSectionReader(file, 0, 64)).ReadString('\n') // with no line, it is no backup
	var format int
	if _, err := fmt.Sscanf(start, firstLine, &format); err != nil {
		return nil, errors.New("this is not a Sluice backup: give a file that `sluice backup` wrote")
	}
	if format > fileFormat {
		return nil, newerFormat(format, fileFormat)
	}
	f, size := &File{source: file}, info.Size()-int64(len(start))
	if err := f.readManifest(io.NewSectionReader(file, int64(len(start)), size)); err != nil {
		return nil, damaged(err)
	}
	f.Taken, f.Bytes = f.manifest.Taken, info.Size()
	for _, s := range f.manifest.Streams {
		if format, _ := strconv.Atoi(s.Config.Metadata["sluice_format"]); format > storedFormat {
			return nil, newerFormat(format, storedFormat)
		}
		if err := f.check(s); err != nil {
			return nil, damaged(err)
		}
	}
	return f, nil
}

// Reader returns the file's bytes from the start.
func (f *File) Reader() io.Reader { return io.NewSectionReader(f.source, 0, f.Bytes) }

func newerFormat(found, known int) error {
	return fmt.Errorf("the backup has format %d and this version reads up to %d: upgrade Sluice", found, known)
}

func damaged(cause error) error { return fmt.Errorf("the backup is cut short or damaged: %w", cause) }

func (f *File) readManifest(archive *io.SectionReader) (err error) {
	f.archive, err = zip.NewReader(archive, archive.Size())
	if err != nil {
		return err
	}
	entry, err := f.archive.Open(manifestName)
	if err != nil {
		return err
	}
	defer entry.Close()
	data, err := io.ReadAll(entry) // to its end, where the checksum is compared
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &f.manifest)
}

// check reads every message of a stream, and notes what a restore must know beforehand.
func (f *File) check(s *stream) error {
	if s == nil || !broker.IsOwnStream(s.Config.Name) {
		return errors.New("it has a stream that is not Sluice's")
	}
	s.firstSeq, s.replaced = s.LastSeq+1, map[string]uint64{}
	return f.read(s, func(m *message) error {
		size := len(m.wireHeader()) + len(m.Data)
		f.largestMessage = max(f.largestMessage, size)
		s.firstSeq, s.messages, s.bytes = min(s.firstSeq, m.Seq), s.messages+1, s.bytes+uint64(size)
		if m.Seq > s.BeganAt && m.isRollup() {
			s.replaced[m.Subject] = m.Seq
		} else if s.Config.Name == jobStream {
			f.Jobs++
		}
		return nil
	})
}

// read hands visit a stream's messages in order.
func (f *File) read(s *stream, visit func(*message) error) error {
	for _, segment := range s.Segments {
		if err := f.readSegment(segment, visit); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readSegment(name string, visit func(*message) error) error {
	entry, err := f.archive.Open(name)
	if err != nil {
		return err
	}
	defer entry.Close()
	for decoder := gob.NewDecoder(s2.NewReader(entry)); ; {
		var m message
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := visit(&m); err != nil {
			return err
		}
	}
}
