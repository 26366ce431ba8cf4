package policy_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/pkg/policy"
)

const hookSecret = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0" // of 24 bytes

func withWebhook(webhook string, secrets policy.Secrets) (*policy.Policy, error) {
	return policy.Parse([]byte(`
providers: {sim: {url: "http://127.0.0.1:9/v1"}}
models: {m: {provider: sim}}
keys: [{name: shop, key: shop-key, webhook: `+webhook+`}]`), policy.Options{Secrets: secrets})
}

func TestOnlyTheDispatcherNeedsAKeysWebhook(t *testing.T) {
	whole, err := withWebhook(`{url: "https://ann:pass@example.com/done?code=1", secret: `+hookSecret+`}`, policy.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	bare, err := withWebhook(`{url: "${UNSET_HOOK_URL}", secret: "${UNSET_HOOK_SECRET}"}`, policy.Secrets{NoWebhook: true})
	if err != nil {
		t.Fatal(err)
	}
	if bare.Keys["shop"].Webhook == nil || bare.Digest != whole.Digest {
		t.Errorf("another role has the webhook %v, and the digest %s for %s", bare.Keys["shop"].Webhook, bare.Digest, whole.Digest)
	}
	if shown := *whole.Keys["shop"].Webhook.Redacted(); shown != (policy.Webhook{URL: "https://example.com/done"}) {
		t.Errorf("shown as %+v", shown)
	}
}

func TestABadWebhookIsRefusedWithoutItsSecret(t *testing.T) {
	for webhook, want := range map[string]string{
		`"https://example.com/hidden"`:                         "expected an address and a secret",
		`{url: "https://example.com"}`:                         "secret: is missing",
		`{url: "https://example.com", secret: ""}`:             "secret: is missing",
		`{secret: hidden}`:                                     "url: is missing",
		`{url: "example.com/hidden", secret: hidden}`:          "not a web address",
		`{url: "https://example.com", secret: whsec_hiddenAA}`: "24 bytes or more",
		`{url: "https://example.com", secret: whsec_hidden!}`:  "24 bytes or more",
	} {
		_, err := withWebhook(webhook, policy.Secrets{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: got %v, want %q", webhook, err, want)
		}
	}
}
