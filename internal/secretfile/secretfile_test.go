package secretfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/secretfile"
)

func read(t *testing.T, content string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return secretfile.Read(path)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"sk", "sk\n", " sk \r\n\r\n", "\ufeffsk\r\n", "\xff\xfes\x00k\x00\r\x00\n\x00", "\xfe\xff\x00s\x00k"} {
		if secret, err := read(t, content); secret != "sk" || err != nil {
			t.Errorf("%q gave %q, %v", content, secret, err)
		}
	}
}

func TestMistakesAreNamedWithoutTheSecret(t *testing.T) {
	for content, want := range map[string]string{
		"": "empty", "\ufeff\r\n": "empty", "hunter2\nmore": "several lines", "hunter2\u200b": "invisible",
		"s\x00k\x00": "UTF-8", strings.Repeat("hunter2", 2000): "8KB",
	} {
		if _, err := read(t, content); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%.20q gave %v, want %q", content, err, want)
		}
	}
	for path, want := range map[string]string{t.TempDir(): "folder", "hunter2": "cannot be read"} {
		if _, err := secretfile.Read(path); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
	}
}
