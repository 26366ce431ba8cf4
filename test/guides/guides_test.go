//go:build unix

package guides

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

func TestGuidesDoWhatTheySay(t *testing.T) {
	for _, tool := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("the guides' commands need %s: %v", tool, err)
		}
	}
	for _, path := range glob(t, "docs/guides/*.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			follow(t, read(t, path))
		})
	}
}

func follow(t *testing.T, guide string) {
	api, admin, provider, secondProvider := proc.FreeAddress(t), proc.FreeAddress(t), proc.FreeAddress(t), proc.FreeAddress(t)
	toFreePorts := strings.NewReplacer(
		"127.0.0.1:8080", api, "127.0.0.1:8081", admin, "127.0.0.1:9090", provider, "127.0.0.1:9091", secondProvider,
		"sluice simulate", "sluice simulate --listen "+provider, // a later --listen wins
	)
	sh := startShell(t, "SLUICE_LISTEN="+api, "SLUICE_URL=http://"+api, "SLUICE_ADMIN_LISTEN="+admin, "SLUICE_NATS_LISTEN=off")

	var commands, output string
	checked := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(guide, -1) {
		kind, text := block[1], toFreePorts.Replace(block[2])
		requireOnlyHosts(t, text, api, admin, provider, secondProvider)
		switch kind {
		case "yaml":
			firstLine, _, _ := strings.Cut(text, "\n")
			check(t, os.WriteFile(filepath.Join(sh.dir, strings.TrimPrefix(firstLine, "# ")), []byte(text), 0o600))
		case "sh":
			commands, output = text, sh.run(text)
			t.Logf("\n%s\n%s", commands, output)
		case "text":
			if line := firstMissingLine(text, output); line != "" {
				t.Fatalf("the guide says that\n%s\nprints %q, but it printed:\n%s", commands, line, output)
			}
			checked++
		default:
			t.Fatalf("a block of kind %q cannot be tested:\n%s", kind, text)
		}
	}
	if checked == 0 {
		t.Error("the guide shows no output to check")
	}
}

var urlHost = regexp.MustCompile(`https?://([^/\s"']+)`)

// requireOnlyHosts keeps a guide from calling anything that the test did not start.
func requireOnlyHosts(t *testing.T, text string, hosts ...string) {
	t.Helper()
	for _, url := range urlHost.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(hosts, url[1]) {
			t.Fatalf("%s is not the default address of Sluice or the simulated provider", url[0])
		}
	}
}

// firstMissingLine returns the first shown line that the output lacks, or "" if it has them all in order.
func firstMissingLine(shown, output string) string {
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	rest := strings.Split(output, "\n")
	for line := range strings.Lines(shown) {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), "…", ".*") + "$")
		at := slices.IndexFunc(rest, func(printed string) bool { return pattern.MatchString(squeeze(printed)) })
		if at < 0 {
			return line
		}
		rest = rest[at+1:]
	}
	return ""
}

func TestShownOutputMustMatchWholeLinesInOrder(t *testing.T) {
	const output = "15 of 20 calls\r\nann    3  $0.10\n"
	for shown, missing := range map[string]string{
		"15 of 20 …\nann 3 $0.10": "",
		"5 of 20 …":               "5 of 20 …",
		"ann 3":                   "ann 3",
		"ann …\n15 …":             "15 …",
	} {
		if got := firstMissingLine(shown, output); got != missing {
			t.Errorf("of %q, %q is missing; want %q", shown, got, missing)
		}
	}
}
