package guides

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	localLink   = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range slices.Concat(glob(t, "README.md"), glob(t, "docs/*.md"), glob(t, "docs/guides/*.md")) {
		for _, link := range localLink.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, link[1])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func prose(t *testing.T, page string) string { return fencedBlock.ReplaceAllString(read(t, page), "") }

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	check(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
