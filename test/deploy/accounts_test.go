package deploy

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

const (
	singleConf = root + "/deploy/nats/single.conf"
	chat       = "sluice.v1.chat.completions"
	twoKeys    = `
providers: {sim: {url: "${PROVIDER}"}}
models: {simulated: {provider: sim, price: 1}}
keys: [{name: shop, key: the-key-of-shop, tier: vip}, {name: reports, key: the-key-of-reports, tier: vip}]
`
)

func keyOf(user string) client.Option { return client.WithKey("the-key-of-" + user) }

// startEmbedded runs Sluice with a config file for its own server, and returns it with its provider's address.
func startEmbedded(t *testing.T, config string, options ...nodetest.Option) (n *node.Node, provider string) {
	t.Helper()
	_, url := nodetest.Provider(t, simulator.Config{})
	options = append(options, func(cfg *node.Config) { cfg.Settings.NATSConfig = config })
	return nodetest.Start(t, nodetest.Policy(t, twoKeys, url), options...), strings.TrimSuffix(url, "/v1")
}

func TestACallerInItsOwnAccountIsServed(t *testing.T) {
	t.Parallel()
	n, provider := startEmbedded(t, singleConf)
	nc := login(t, n.NATSURL, "shop")
	shop := client.New(nc, keyOf("shop"))
	callsPlain(t, shop)
	callsStreamed(t, shop)
	hangsUp(t, shop, provider)
	for _, subject := range []string{"$SRV.PING", "$SRV.INFO.sluice"} {
		found, err := nc.RequestWithContext(bounded(t), subject, nil)
		check(t, err)
		if gjson.GetBytes(found.Data, "name").Str != "sluice" {
			t.Errorf("%s found %s", subject, found.Data)
		}
	}
}

func TestNobodyGetsInWithoutAPassword(t *testing.T) {
	t.Parallel()
	n, _ := startEmbedded(t, singleConf)
	for _, try := range [][2]string{{}, {"sluice", ""}, {"sluice", password("shop")}} {
		nc, err := nats.Connect(n.NATSURL, nats.UserInfo(try[0], try[1]), nats.Timeout(proc.WaitTimeout))
		if !errors.Is(err, nats.ErrAuthorization) {
			nc.Close()
			t.Errorf("login %q: got %v, want a refusal", try, err)
		}
	}
}

func TestACallerIsDeniedEveryOtherSubject(t *testing.T) {
	t.Parallel()
	n, _ := startEmbedded(t, singleConf)
	denials := make(chan error, 1)
	shop := login(t, n.NATSURL, "shop", nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denials <- err }))
	wantDenial := func(subject string) {
		t.Helper()
		select {
		case err := <-denials:
			if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: got %v, want a denial", subject, err)
			}
		case <-bounded(t).Done():
			t.Fatalf("%s was allowed", subject)
		}
	}
	for _, subject := range []string{">", "*.>", "sluice.v1.>", chat, bus.Prefix + ">", "_INBOX.>", "_INBOX_reports.>", "_R_.>", "$KV.>", "$JS.>", "$SYS.>"} {
		_, err := shop.SubscribeSync(subject)
		check(t, err)
		wantDenial(subject)
	}
	for _, subject := range []string{
		bus.Prefix + "job.x", bus.Prefix + "spend.entries", string(bus.AskCancel), "$KV.SLUICE_CONTROL.x",
		"$JS.API.STREAM.MSG.GET.SLUICE_JOBS", "$JS.API.STREAM.PURGE.SLUICE_SPEND", "$SYS.REQ.ACCOUNT.PING.CONNZ", "$SRV.STATS", "_INBOX_reports.x",
	} {
		check(t, shop.Publish(subject, nil))
		wantDenial(subject)
	}
}

func TestAReplySubjectReachesNeitherTheStoreNorAnotherCaller(t *testing.T) {
	t.Parallel()
	n, _ := startEmbedded(t, singleConf)
	ctx := bounded(t)
	inside, shop, reports := login(t, n.NATSURL, "sluice"), login(t, n.NATSURL, "shop"), login(t, n.NATSURL, "reports")
	victim := client.New(reports, keyOf("reports"))
	job, err := victim.Submit(ctx, client.Chat, []byte(question))
	check(t, err)
	_, err = victim.Job(ctx, job.ID, time.Minute)
	check(t, err)
	js, err := jetstream.New(inside)
	check(t, err)
	jobs, err := js.Stream(ctx, "SLUICE_JOBS")
	check(t, err)
	record, err := jobs.GetLastMsgForSubject(ctx, bus.Prefix+"job.>")
	check(t, err)

	everything, err := inside.SubscribeSync(">")
	check(t, err)
	inbox, err := reports.SubscribeSync(reports.NewInbox())
	check(t, err)
	check(t, errors.Join(inside.Flush(), reports.Flush()))
	targets := []string{record.Subject, bus.Prefix + "spend.entries", "$KV.SLUICE_CONTROL.x", inbox.Subject}
	// Ingress screens reply subjects too; micro's discovery answers to any.
	services := []string{chat, "$SRV.PING"}
	for _, service := range services {
		for _, target := range targets {
			check(t, shop.PublishRequest(service, target, []byte(question)))
		}
	}
	for answered := 0; answered < len(services)*len(targets); {
		msg, err := everything.NextMsgWithContext(ctx)
		check(t, err)
		if msg.Header.Get("Sluice-Status") == "" && !strings.Contains(string(msg.Data), "ping_response") {
			continue
		}
		answered++
		if !strings.HasPrefix(msg.Subject, "_R_.") {
			t.Fatalf("an answer went to %s in Sluice's account", msg.Subject)
		}
	}

	// This answer follows the others over the same two connections.
	job, err = victim.Job(ctx, job.ID, 0)
	check(t, err)
	wantAnswer(t, job.Result.Body)
	if stray, _, _ := inbox.Pending(); stray != 0 {
		t.Errorf("%d answers reached another caller's inbox", stray)
	}
	_, err = client.New(shop, keyOf("shop")).Job(ctx, job.ID, 0)
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusNotFound {
		t.Errorf("asking for another caller's job: got %v, want 404", err)
	}
}

func TestTheShippedServerSyncsAndOutwaitsTheLongestCall(t *testing.T) {
	t.Parallel()
	opts, err := server.ProcessConfigFile(filepath.FromSlash(singleConf))
	check(t, err)
	if opts.SyncInterval != time.Second {
		t.Errorf("it syncs every %s", opts.SyncInterval)
	}
	p := nodetest.Policy(t, twoKeys, "http://127.0.0.1:1/v1")
	longest := p.Queue.MaxWait + time.Duration(p.Retry.Attempts)*p.Timeouts.Total
	for _, account := range opts.Accounts {
		if threshold, err := account.ServiceExportResponseThreshold("sluice.v1.>"); account.Name == "SLUICE" && threshold <= longest {
			t.Errorf("answers are dropped after %s (%v), and a call may take %s", threshold, err, longest)
		}
	}
}
