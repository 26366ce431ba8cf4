package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/sluice/internal/check"
)

func TestExplainsTheShopWithoutItsSecrets(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "DEEPSEEK_API_KEY",
		"GUEST_KEY", "CUSTOMER_KEY", "SLACK_WEBHOOK", "SLUICE_ADMIN_TOKEN"} {
		t.Setenv(name, "https://hunter2/"+name)
	}
	t.Setenv("SLUICE_NATS_URL", "nats://sluice:hunter2@nats:4222")
	var out strings.Builder
	if err := check.Run(&out, "../../../../examples/shop.yaml"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"6000 calls a minute (one every 10ms)", "claude-sonnet-5-5, then gemini-3.8-flash, then deepseek-flash",
		"(kind deepseek)", "$1.20 out", "$200.00 a day", "50%, 80%, 95%, used up", "a request may be 32MB", "nats:4222", "OK:",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "hunter2") {
		t.Errorf("a secret is shown:\n%s", &out)
	}
}

func TestKeylessAPIStaysOnLoopbackUnlessAllowed(t *testing.T) {
	t.Setenv("SLUICE_PROVIDER_URL", "http://127.0.0.1:1")
	t.Setenv("SLUICE_LISTEN", ":8080")
	var out strings.Builder
	if err := check.Run(&out, ""); !strings.Contains(fmt.Sprint(err), "beyond loopback") || out.Len() > 0 {
		t.Errorf("got %v and %q", err, &out)
	}
	t.Setenv("SLUICE_ALLOW_ANONYMOUS", "true")
	if err := check.Run(&out, ""); err != nil {
		t.Error(err)
	}
}
