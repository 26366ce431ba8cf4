package providers

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
)

func TestEveryAPIOverNATS(t *testing.T) {
	t.Parallel()
	g := start(t, prefillPolicy, simulator.Config{InputTokens: 7})
	nc := nodetest.Dial(t, g.NATSURL)
	request := func(t *testing.T, subject, body string, header nats.Header) (status string, answer gjson.Result) {
		msg, err := nc.RequestMsg(&nats.Msg{Subject: subject, Data: []byte(body), Header: header}, waitTimeout)
		must(t, err)
		return msg.Header.Get("Sluice-Status"), gjson.ParseBytes(msg.Data)
	}

	for _, a := range textAPIs {
		t.Run(a.name, func(t *testing.T) {
			g.provider.SetFaults()
			status, answer := request(t, a.subject, a.body("unable", plain), nil)
			equal(t, "plain", []string{status, answer.Get(a.plainText).Str}, []string{"200", g.provider.Text()})

			text, last := streamOverNATS(t, nc, a, "unable")
			equal(t, "streamed", []string{last.Header.Get("Sluice-Status"), text}, []string{"200", g.provider.Text()})

			g.provider.SetFaults(breakAfter(simulator.Cut, "unable", 2))
			text, last = streamOverNATS(t, nc, a, "unable")
			equal(t, "cut", []string{last.Header.Get("Sluice-Status"), text}, []string{"502", "Simulated answer:"})
			equal(t, "its code", gjson.GetBytes(last.Data, "error.code").Str, "provider_unavailable")
		})
	}
	t.Run("a continued stream", func(t *testing.T) {
		g.provider.SetFaults(breakAfter(simulator.Cut, "first", 2))
		text, last := streamOverNATS(t, nc, messages, "first")
		equal(t, "text and last event", []string{text, last.Header.Get("Sluice-Event")}, []string{g.provider.Text(), "message_stop"})
	})
	t.Run("embeddings", func(t *testing.T) {
		status, answer := request(t, embeddings.subject, embeddings.body("unable", plain), nil)
		equal(t, "status and dimensions", []string{status, answer.Get("data.#.embedding.#").Raw}, []string{"200", "[8,8]"})
	})
	t.Run("count_tokens", func(t *testing.T) {
		status, answer := request(t, "sluice.v1.messages.count_tokens", `{"model":"unable",`+chat.prompt+`}`, nats.Header{"anthropic-beta": {"counting"}})
		equal(t, "status and count", []string{status, answer.Get("input_tokens").Raw}, []string{"200", "7"})
		calls := g.received("unable")
		equal(t, "anthropic-beta", calls[len(calls)-1].Header.Get("Anthropic-Beta"), "counting")
	})
}

// streamOverNATS returns a stream's text, and its last message before the empty one.
func streamOverNATS(t *testing.T, nc *nats.Conn, a api, model string) (string, *nats.Msg) {
	inbox, err := nc.SubscribeSync(nats.NewInbox())
	must(t, err)
	must(t, nc.PublishRequest(a.subject, inbox.Subject, []byte(a.body(model, streamed))))
	var text strings.Builder
	last := &nats.Msg{}
	for seq := 1; ; seq++ {
		msg, err := inbox.NextMsg(waitTimeout)
		must(t, err)
		equal(t, "Sluice-Seq", msg.Header.Get("Sluice-Seq"), strconv.Itoa(seq))
		if len(msg.Data) == 0 {
			return text.String(), last
		}
		text.WriteString(a.deltaText(gjson.ParseBytes(msg.Data)))
		last = msg
	}
}
