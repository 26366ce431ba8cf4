//go:build unix

package guides

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/test/proc"
)

var retakePicture = flag.Bool("picture", false, "retake docs/dashboard.png, which takes three minutes and needs chromium and pngquant")

const picturePolicy = `
providers:
  openai: {url: "${PROVIDER}"}
  gpu1: {url: "${GPU1}", rpm: 1200}
  gpu2: {url: "${GPU2}", rpm: 600}
models:
  gpt-6.1-sol: {provider: openai, rpm: 1800, max_output: 32768, price: {input: 2, output: 10}}
  llama: {provider: [gpu1, gpu2], max_output: 8192, price: 0.05}
tiers:
  customer: {burst: 200, rate: 30, max_tokens: 1000}
  unlimited: {}
keys:
  - {name: shop, key: example-shop-key, tier: customer, names_users: true, daily_budget: 1500}
  - {name: agents, key: example-agents-key, tier: unlimited, names_users: true}
  - {name: reports, key: example-reports-key, tier: unlimited}
budget: {daily: 2000}
`

// TestRetakeThePicture photographs the dashboard while a bot floods one model, and a batch fills the gaps in a pool.
func TestRetakeThePicture(t *testing.T) {
	if !*retakePicture {
		t.Skip("needs -picture")
	}
	gpu := func() string { return proc.Simulate(t, "--latency", "700ms", "--cache-tokens", "1000000").URL }
	sluice := proc.Serve(t, proc.Env{
		"SLUICE_POLICY": proc.PolicyFile(t, picturePolicy, proc.Simulate(t, "--latency", "300ms").URL), "GPU1": gpu(), "GPU2": gpu(),
	})
	page := openPage(t, sluice.AdminURL) // now, so that its start takes no CPU from the traffic
	send := func(key string, flags ...string) {
		proc.Start(t, key, nil, proc.Binary(t), append([]string{"bench", sluice.APIURL, "--key", key, "--duration", "5m"}, flags...)...)
	}

	send("example-shop-key", "--model", "gpt-6.1-sol", "--rate", "12", "--users", "30", "--user-prefix", "customer")
	send("example-agents-key", "--model", "llama", "--rate", "6", "--users", "3", "--user-prefix", "agent", "--stream")

	var lines strings.Builder
	for n := range 20_000 {
		fmt.Fprintln(&lines, proc.Chat("llama", fmt.Sprint(strings.Repeat("Keep it short. ", 60), "Summarise review ", n)))
	}
	reports := proc.Caller{URL: sluice.APIURL, Header: http.Header{"Authorization": {"Bearer example-reports-key"}}}
	reports.StartBatch(t, lines.String())
	// The batch's first lines enter the queue all at once. That spike should have left the two-minute chart by the end.
	time.Sleep(90 * time.Second)

	send("example-shop-key", "--model", "gpt-6.1-sol", "--rate", "120", "--users", "1", "--user-prefix", "spam-bot")
	time.Sleep(50 * time.Second)

	picture, err := chromedp.Run(page, chromedp.CaptureScreenshot())
	check(t, err)
	shrink := exec.Command("pngquant", "--nofs", "-")
	shrink.Stdin = bytes.NewReader(picture)
	picture, err = shrink.Output()
	check(t, err)
	check(t, os.WriteFile(filepath.Join(root, "docs/dashboard.png"), picture, 0o644))
}

func openPage(t *testing.T, url string) context.Context {
	browser, cancel := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.WSURLReadTimeout(proc.WaitTimeout), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	page, cancel := chromedp.NewContext(browser)
	t.Cleanup(cancel)
	check(t, chromedp.Do(page, chromedp.EmulateViewport(1280, 1480, chromedp.EmulateScale(1.5)), chromedp.Navigate(url)))
	return page
}
