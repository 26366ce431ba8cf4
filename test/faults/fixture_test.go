package faults

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/policy"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

// An archive is written once, by the first version with its format. make test-release fails if a released one changes.
var writeStore = flag.Bool("write-store", false, "archive a store in this version's format, unless testdata has one, for later versions to open")

// manifest is what a store's writer was told by Sluice. It is kept in the archive.
type manifest struct {
	Secret              string
	Day                 string
	Finished, Cancelled string
	Queued              []string
	Answer              string // to the idempotent call
}

const manifestFile = "manifest.json"

var (
	pausedUser   = work.Selector{Key: "created", User: "paused"}
	largeMessage = strings.Repeat("large body ", 150_000)
)

// stored is a Sluice on a given store, and a caller of it.
type stored struct {
	*node.Node

	operator   *admin.Client
	provider   *simulator.Simulator
	largeCalls atomic.Int64
}

func openStore(t *testing.T, dir string) *stored {
	s, url := &stored{}, ""
	s.provider, url = nodetest.Provider(t, simulator.Config{Tokens: 10, OnCall: func(_ context.Context, call simulator.Call) {
		if call.LastMessage() == largeMessage {
			s.largeCalls.Add(1)
		}
	}})
	p := nodetest.Policy(t, policyWith("", "budget: {daily: 100}"), url)
	// Longer than a policy file may ask for, so that nothing in the archive expires.
	const lifetime = 50 * 365 * 24 * time.Hour
	p.Queue.KeepResults, p.Queue.MaxWaitAsync = lifetime, lifetime
	s.Node = nodetest.Start(t, p, func(cfg *node.Config) { cfg.Settings.DataDir = dir })
	var err error
	s.operator, err = admin.NewClient(s.AdminURL, "")
	must(t, err)
	return s
}

func (s *stored) caller(secret, user string) proc.Caller {
	return proc.Caller{URL: s.APIURL, Header: http.Header{"Authorization": {"Bearer " + secret}, "X-User-Id": {user}}}
}

func idempotentCall(t *testing.T, caller proc.Caller) proc.Reply {
	return caller.With("Idempotency-Key", "once").Post(t.Context(), proc.Chat("m", "idempotent"))
}

func writeArchive(t *testing.T, file string) {
	dir, ctx := t.TempDir(), t.Context()
	s := openStore(t, dir)
	secret, err := s.Control.CreateKey(ctx, policy.Key{Name: "created", Tier: "vip", NamesUsers: true, DailyBudget: 50e9})
	must(t, err)
	must(t, s.Control.Pause(ctx, pausedUser))
	ann, paused := s.caller(secret, "ann"), s.caller(secret, pausedUser.User)
	m := manifest{Secret: secret, Day: time.Now().UTC().Format(time.DateOnly), Finished: ann.Submit(t, proc.Chat("m", "finished"))}
	ann.Result(t, m.Finished)

	// One dollar goes into a checkpoint, and the next into the entries after it.
	spend, err := proc.JetStream(t, s.NATSURL).Stream(ctx, "SLUICE_SPEND")
	must(t, err)
	proc.Await(t, "a checkpoint of spend", func() bool {
		_, err := spend.GetLastMsgForSubject(ctx, bus.Prefix+"spend.head")
		return err == nil
	})
	m.Answer = string(idempotentCall(t, ann).Body)
	m.Queued = []string{paused.Submit(t, proc.Chat("m", "small")), paused.Submit(t, proc.Chat("m", largeMessage))}
	m.Cancelled = paused.Submit(t, proc.Chat("m", "cancelled"))
	paused.Delete(ctx, "/v1/jobs/"+m.Cancelled)
	s.Stop()

	data, err := json.Marshal(m)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, manifestFile), data, 0o600)))
	out, err := os.Create(file)
	must(t, err)
	archive := zip.NewWriter(out)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), out.Close()))
}

// currentFormat returns the highest format among the streams of a new store.
func currentFormat(t *testing.T) (format int) {
	s := openStore(t, t.TempDir())
	defer s.Stop()
	streams := proc.JetStream(t, s.NATSURL).ListStreams(t.Context())
	for stream := range streams.Info() {
		found, _ := strconv.Atoi(stream.Config.Metadata["sluice_format"]) // a bucket has none
		format = max(format, found)
	}
	must(t, streams.Err())
	return format
}

func TestStoresOfEarlierVersionsOpen(t *testing.T) {
	t.Parallel()
	own := fmt.Sprintf("testdata/format%d.zip", currentFormat(t))
	if _, err := os.Stat(own); err != nil {
		if !*writeStore {
			t.Fatalf("this version's format has no archive, which -write-store would add: %v", err)
		}
		writeArchive(t, own)
	}
	files, err := filepath.Glob("testdata/*.zip")
	if len(files) == 0 {
		t.Fatal("no archives in testdata:", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { checkArchive(t, file) })
	}
}

func unpack(t *testing.T, file string) (dir string, m manifest) {
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, archive))
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	must(t, errors.Join(err, json.Unmarshal(data, &m)))
	return dir, m
}

func checkArchive(t *testing.T, file string) {
	dir, m := unpack(t, file)
	s, ctx := openStore(t, dir), t.Context()
	ann, paused := s.caller(m.Secret, "ann"), s.caller(m.Secret, pausedUser.User)

	// Spend comes first: new entries would move so old a day to the archive of usage, which has no place for it.
	usage, err := s.operator.Usage(ctx, []string{"user"}, m.Day, m.Day)
	must(t, err)
	if len(usage.Rows) != 1 || usage.Rows[0].User != "ann" || usage.Total.CostUSD != 2 || usage.Total.OutputTokens != 20 {
		t.Errorf("usage is %+v, want $2 and 20 tokens of ann's", usage)
	}
	if reply := s.caller("wrong", "ann").Get(ctx, "/v1/jobs"); reply.Status != http.StatusUnauthorized {
		t.Errorf("a wrong key got %v", reply)
	}
	proc.Await(t, "a dispatcher", func() bool { return ann.Get(ctx, "/v1/quota").Status != http.StatusServiceUnavailable })
	if quota := ann.Get(ctx, "/v1/quota"); quota.Field("key") != "created" || quota.Field("tier") != "vip" {
		t.Errorf("the created key's quota is %v", quota)
	}
	if quota := ann.Get(ctx, "/v1/quota"); quota.Field(`budgets.#(scope=="key").limit_usd`) != "50" {
		t.Errorf("the created key has lost its budget of $50: %v", quota)
	}
	if job := ann.Result(t, m.Finished); job.Status != client.Succeeded || job.CostUSD != 1 || !strings.Contains(string(job.Result.Body), "word10") {
		t.Errorf("the finished job is %s, for $%v: %s", job.Status, job.CostUSD, job.Result.Body)
	}
	if list := ann.Get(ctx, "/v1/jobs"); list.Field("data.0.id") != m.Finished {
		t.Errorf("the list of finished jobs is %v", list)
	}
	if job := paused.Result(t, m.Cancelled); job.Status != client.Cancelled {
		t.Errorf("the cancelled job is %s", job.Status)
	}
	if reply := idempotentCall(t, ann); string(reply.Body) != m.Answer || reply.Header.Get("Idempotent-Replayed") != "true" {
		t.Errorf("the idempotent call got %v, want %s again", reply, m.Answer)
	}
	if pauses := s.Control.State().Pauses; !slices.Contains(pauses, pausedUser) || s.provider.Stats().Received != 0 {
		t.Errorf("the pauses are %v, and the provider got %d calls", pauses, s.provider.Stats().Received)
	}

	must(t, s.Control.Resume(ctx, pausedUser))
	wantSuccess(t, paused, m.Queued)
	if calls, large := s.provider.Stats().Received, s.largeCalls.Load(); calls != 2 || large != 1 {
		t.Errorf("the provider got %d calls, %d with the large body; want 2 and 1", calls, large)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
