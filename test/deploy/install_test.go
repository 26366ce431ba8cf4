package deploy

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/pkg/simulator"
	"github.com/sluice/sluice/test/proc"
)

func TestTheBinaryServesOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	_, provider := nodetest.Provider(t, simulator.Config{})
	dir, api, admin := t.TempDir(), proc.FreeAddress(t), proc.FreeAddress(t)
	env := proc.Env{"SLUICE_PROVIDER_URL": provider, "SLUICE_LISTEN": api, "SLUICE_ADMIN_LISTEN": admin, "SLUICE_NATS_LISTEN": "off"}
	sluice := proc.Start(t, "sluice", env, "sh", "-c", `cd "$0" && exec "$1" serve`, dir, proc.Binary(t))
	sluice.AwaitLog("sluice is ready")
	callsOverHTTP(t, http.DefaultClient, "http://"+api, "")
	if page := fetch(t, http.DefaultClient, http.MethodGet, "http://"+admin, "", ""); !strings.Contains(string(page), "<html") {
		t.Errorf("the dashboard is %q", page)
	}
	sluice.Term()
	_, err := os.Stat(filepath.Join(dir, "sluice-data"))
	check(t, err)
}

func TestTheModuleCanBeInstalledAndImported(t *testing.T) {
	t.Parallel()
	goSays := func(args ...string) []byte {
		cmd := exec.CommandContext(bounded(t), "go", args...)
		cmd.Dir = root
		out, err := cmd.Output()
		check(t, err)
		return out
	}
	for _, directive := range []string{"Replace", "Exclude"} {
		if found := gjson.GetBytes(goSays("mod", "edit", "-json"), directive); len(found.Array()) > 0 {
			t.Errorf("go install refuses a module with %s: %s", directive, found)
		}
	}
	for file := range strings.Lines(string(goSays("list", "-f", `{{join .EmbedFiles "\n"}}`, "./cmd/...", "./internal/...", "./pkg/..."))) {
		if strings.Contains("/"+file, "/vendor/") {
			t.Errorf("a module's zip may leave out the embedded file %s", file)
		}
	}
}
