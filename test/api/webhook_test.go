package api_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/apierror"
	"github.com/sluice/sluice/internal/work"
	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/pkg/simulator"
)

const hookSecret = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"

// receiver is a webhook that verifies its events with OpenAI's SDK.
type receiver struct {
	url    string
	status atomic.Int32 // that it answers with

	mu     sync.Mutex
	events []string // as "PATH TYPE OBJECT USER"
	ids    map[string]bool
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{ids: map[string]bool{}}
	r.status.Store(http.StatusNoContent)
	sdk := openai.NewClient(option.WithWebhookSecret(hookSecret))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // a cut one does not verify
		event, err := sdk.Webhooks.Unwrap(body, request.Header)
		if err != nil {
			t.Errorf("the SDK refuses %s: %v", body, err)
			return
		}
		equal(t, "the event's id", event.ID, request.Header.Get("Webhook-Id"))
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(r.status.Load()))
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ids[event.ID] = true
		r.events = append(r.events, fmt.Sprint(request.URL.Path, " ", event.Type, " ", event.Data.ID, " ", gjson.GetBytes(body, "data.user")))
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// count returns how many events have had a text.
func (r *receiver) count(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(strings.Join(r.events, "\n"), text)
}

func (r *receiver) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the webhook gets "+text, func() bool { return r.count(text) > 0 })
}

func (r *receiver) policy() string {
	return fmt.Sprintf(`
models: {m: {provider: sim, concurrency: 1}}
keys:
  - {name: shop, key: shop-key, tier: vip, names_users: true, webhook: {url: "%s/done", secret: %s}}
  - {name: plain, key: plain-key, tier: vip}
`, r.url, hookSecret)
}

func TestAWebhookHearsOnceOfEachEnding(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t)
	g := start(t, hook.policy(), simulator.Config{})
	g.addNode("dispatcher", "worker")
	ann := g.join("ingress").key("shop-key").user("ann")

	ann.post(chat("m", "a sync call")).want(http.StatusOK)
	g.key("plain-key").await(g.key("plain-key").submit(chat("m", "of a key with no webhook")), work.Succeeded)
	equal(t, "events stored", g.stream("EVENTS").LastSeq, 0)

	g.provider.SetFaults(simulator.Fault{Kind: simulator.ContentFilter, Times: 1})
	hook.await(t, "/done job.failed "+ann.submit(chat("m", "refused"))+" ann")

	answered := ann.submit(chat("m", hold))
	g.awaitCalls(4)
	cancelled := ann.submit(chat("m", "cancelled"))
	ann.cancel(cancelled).want(http.StatusOK)
	hook.await(t, "job.cancelled "+cancelled)
	hook.await(t, "job.expired "+ann.with("Sluice-Max-Wait", "200ms").submit(chat("m", "late")))
	g.release()
	hook.await(t, "job.succeeded "+answered)
	equal(t, "the job's status once its event has come", ann.job(answered).json("status").Str, "succeeded")

	eventually(t, "the outbox is empty", func() bool { return g.stream("EVENTS").Msgs == 0 })
	equal(t, "events", hook.count("/done"), 4)
}

func TestARedirectIsAFailureAndTheEventComesAgain(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t)
	hook.status.Store(http.StatusTemporaryRedirect)
	g := start(t, hook.policy(), simulator.Config{})
	g.key("shop-key").submit(chat("m", "hello"))
	hook.await(t, "/done")
	hook.status.Store(http.StatusOK)
	eventually(t, "the outbox is empty", func() bool { return g.stream("EVENTS").Msgs == 0 })
	if hook.count("/done") < 2 || hook.count("/elsewhere") > 0 || len(hook.ids) != 1 {
		t.Errorf("the webhook got %q, with the ids %v", hook.events, hook.ids)
	}
}

type lockedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func TestACreatedKeysWebhookCanBeMendedAndIsNeverShown(t *testing.T) {
	t.Parallel()
	broken, mended, log := newReceiver(t), newReceiver(t), &lockedLog{}
	broken.status.Store(http.StatusNotFound)
	g := start(t, oneModel, simulator.Config{}, func(cfg *node.Config) { cfg.Log = slog.New(slog.NewTextHandler(log, nil)) })
	const keys = "/admin/v1/keys"
	create := func(webhook string) answer {
		return g.admin().do(http.MethodPost, keys, `{"name": "shop", "webhook": `+webhook+`}`)
	}
	update := func(webhook string) answer {
		return g.admin().do(http.MethodPatch, keys+"/shop", `{"webhook": `+webhook+`}`)
	}
	create(`{"url": "`+broken.url+`"}`).wantError(apierror.InvalidRequest, "secret is missing")
	create(`{"url": "nowhere", "secret": "s"}`).wantError(apierror.InvalidRequest, "not a web address")
	shop := g.key(create(`{"url": "` + broken.url + `/done?code=hidden", "secret": "` + hookSecret + `"}`).json("key").Str)

	job := shop.submit(chat("m", "hello"))
	eventually(t, "the failure is logged", func() bool { return strings.Contains(log.String(), `key=shop pending=1 error="status 404"`) })
	shown := g.admin().get(keys).want(http.StatusOK)
	equal(t, "the listed webhook", shown.json("keys.0.webhook").Raw, `{"url":"`+broken.url+`/done"}`)
	update(`{}`).wantError(apierror.InvalidRequest, "null")
	answers := update(`{"secret": "`+hookSecret+`"}`).want(http.StatusOK).body + update(`{"url": "`+mended.url+`/new?code=hidden"}`).want(http.StatusOK).body
	mended.await(t, "/new job.succeeded "+job)

	equal(t, "a cleared webhook is listed", update("null").want(http.StatusOK).json("webhook").Exists(), false)
	if all := answers + log.String(); strings.Contains(all, hookSecret) || strings.Contains(all, "hidden") {
		t.Errorf("a secret shows in %s", all)
	}
}
