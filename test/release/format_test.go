//go:build release

package release

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

// test/faults opens these archives. One that this version rewrote would show only that it reads its own store.
func TestReleasedStoreArchivesAreUnchanged(t *testing.T) {
	t.Parallel()
	old, now := released(t), current(t)
	for _, path := range old.glob(t, "test/faults/testdata/*.zip") {
		if now.read(t, path) != old.read(t, path) {
			t.Errorf("%s differs from the released one: restore it with git checkout %s -- %[1]s", path, Commit)
		}
	}
}

// A version whose store older ones would misread raises the format in a stream's metadata.
// That protects the store only if the older ones look, so the release is tried as well as this version.
func TestAStoreInANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	const formatKey = "sluice_format"
	server := proc.StartNATS(t)
	js := proc.JetStream(t, server.URL)
	sluice := proc.Serve(t, proc.Env{"SLUICE_POLICY": startProvider(t, 0).policy, "SLUICE_NATS_URL": server.URL})
	sluice.Term()

	for _, name := range []string{"SLUICE_JOBS", "SLUICE_BLOBS", "SLUICE_FINISHED", "SLUICE_BUCKETS", "SLUICE_SPEND"} {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		config := stream.CachedInfo().Config
		format, err := strconv.Atoi(config.Metadata[formatKey])
		must(t, err)
		setFormat := func(format int) {
			config.Metadata[formatKey] = strconv.Itoa(format)
			_, err := js.UpdateStream(t.Context(), config)
			must(t, err)
		}

		setFormat(format + 1)
		for _, v := range []version{released(t), current(t)} {
			sluice.Binary = v.binary
			sluice.Launch()
			code, said := sluice.Wait(), sluice.RunLog()
			if code == 0 || !strings.Contains(said, name) || !strings.Contains(strings.ToLower(said), "upgrade") {
				t.Errorf("with %s in format %d, %s exited with %d and said: %s", name, format+1, v.binary, code, said)
			}
		}
		setFormat(format)
	}
}
