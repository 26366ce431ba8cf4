//go:build release

package release

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// oldNATS is of the last series without lifetimes for messages. The release runs on it all the same.
const oldNATS = "2.10.27"

func TestOldNATSIsRefusedAndItsStreamsAreMended(t *testing.T) {
	bin, storeDir, address := t.TempDir(), t.TempDir(), proc.FreeAddress(t)
	mustRun(t, bin, proc.Env{"GOBIN": bin}, "go", "install", "github.com/nats-io/nats-server/v2@v"+oldNATS)
	host, port, _ := strings.Cut(address, ":")
	old := proc.Start(t, "old nats", nil, filepath.Join(bin, "nats-server"), "-js", "-sd", storeDir, "-a", host, "-p", port, "-n", "elder")
	old.AwaitLog("Server is ready")
	_, provider := nodetest.Provider(t, simulator.Config{})
	env := proc.Env{
		"SLUICE_NATS_URL": "nats://" + address,
		"SLUICE_POLICY":   proc.PolicyFile(t, "providers: {sim: {url: \"${PROVIDER}\"}}\nmodels: {m: {provider: sim}}", provider),
	}

	refused := proc.Launch(t, env)
	if code, log := refused.Wait(), refused.Log(); code != 1 || !strings.Contains(log, fmt.Sprintf("elder at %s is version %s", address, oldNATS)) {
		t.Errorf("exit code %d, with %s", code, log)
	}

	before := proc.ServeBinary(t, released(t).binary, env)
	kept := before.Caller().Submit(t, proc.Chat("m", "kept"))
	before.Caller().Result(t, kept)
	before.Term()
	// A real result lasts five minutes at the least, so these stand in for overdue ones.
	overdue := map[string]string{"SLUICE_BLOBS": "blob.overdue.0", "SLUICE_FINISHED": "finished.overdue", "SLUICE_BUCKETS": "bucket.overdue"}
	js := proc.JetStream(t, env["SLUICE_NATS_URL"])
	stream, err := js.Stream(t.Context(), "SLUICE_JOBS")
	must(t, err)
	result, err := stream.GetLastMsgForSubject(t.Context(), "_SLUICE.job."+kept)
	must(t, err)
	overdue["SLUICE_JOBS"] = "job.overdue"
	for _, subject := range overdue {
		msg := &nats.Msg{Subject: "_SLUICE." + subject, Header: nats.Header{"Sluice-Job": result.Header["Sluice-Job"], "Sluice-Finished": {"test"}}}
		_, err := js.PublishMsg(t.Context(), msg, jetstream.WithMsgTTL(time.Second))
		must(t, err)
	}
	time.Sleep(time.Second) // for them to be overdue
	old.Signal(os.Interrupt)
	old.Wait()

	env["SLUICE_NATS_URL"] = proc.StartNATSOn(t, storeDir).URL
	caller := proc.Serve(t, env).Caller()
	js = proc.JetStream(t, env["SLUICE_NATS_URL"])
	for name, subject := range overdue {
		stream, err := js.Stream(t.Context(), name)
		must(t, err)
		proc.Await(t, subject+" to expire", func() bool {
			_, err := stream.GetLastMsgForSubject(t.Context(), "_SLUICE."+subject)
			return errors.Is(err, jetstream.ErrMsgNotFound)
		})
	}
	for _, id := range []string{kept, caller.Submit(t, proc.Chat("m", strings.Repeat("large ", 10_000)))} {
		if job := caller.Result(t, id); job.Status != client.Succeeded || job.Result.Status != http.StatusOK {
			t.Errorf("%s is %s: %s", id, job.Status, job.Result.Body)
		}
	}
}
