//go:build unix

package guides

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestThePolicyForLiteLLMUsersMeansWhatTheirFileDid(t *testing.T) {
	t.Parallel()
	blocks := fencedBlock.FindAllStringSubmatch(read(t, filepath.Join(root, "docs/litellm.md")), -1)
	cmd := exec.CommandContext(t.Context(), proc.Binary(t), "check", proc.PolicyFile(t, blocks[1][2], ""))
	cmd.Env = proc.Env{"OPENAI_API_KEY": "a", "AZURE_API_KEY": "b", "ANTHROPIC_API_KEY": "c", "LITELLM_MASTER_KEY": strings.Repeat("k", 32)}.Environ()
	printed, err := cmd.CombinedOutput()
	report := strings.Join(strings.Fields(string(printed)), " ")
	if err != nil || strings.Contains(strings.ToLower(report), "warning") {
		t.Fatalf("%v:\n%s", err, printed)
	}
	for _, want := range []string{"3000 calls a minute", "20 calls at once", "chat-eu", "3 attempts", "rests for 30s after 4 failures", "10m in all"} {
		if !strings.Contains(report, want) {
			t.Errorf("no %q in:\n%s", want, printed)
		}
	}
}
