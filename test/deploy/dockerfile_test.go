package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// instructions returns the arguments of each of the Dockerfile's instructions of one kind.
func instructions(t *testing.T, kind string) (found []string) {
	t.Helper()
	for line := range strings.Lines(strings.ReplaceAll(readFile(t, root+"/Dockerfile"), "\\\n", "")) {
		if arguments, ok := strings.CutPrefix(line, kind+" "); ok {
			found = append(found, strings.TrimSpace(arguments))
		}
	}
	return found
}

// copySource does what the Dockerfile's COPY instructions do with the checkout.
func copySource(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	admitted := strings.Fields(readFile(t, root+"/.dockerignore"))
	for _, arguments := range instructions(t, "COPY") {
		if strings.HasPrefix(arguments, "--from") {
			continue
		}
		paths := strings.Fields(arguments)
		target := filepath.Join(dir, paths[len(paths)-1])
		for _, source := range paths[:len(paths)-1] {
			if !slices.Contains(admitted, "!"+source) {
				t.Errorf(".dockerignore keeps %s from the builder", source)
			}
			info, err := os.Stat(filepath.Join(root, source))
			check(t, err)
			if info.IsDir() {
				check(t, os.CopyFS(target, os.DirFS(filepath.Join(root, source))))
			} else {
				writeFile(t, target, source, []byte(readFile(t, filepath.Join(root, source))))
			}
		}
	}
	return dir
}

// The build is planned and not run: with its own flags, it would compile every dependency again.
func TestTheDockerfileCopiesAllThatItsBuildNeeds(t *testing.T) {
	t.Parallel()
	runs := instructions(t, "RUN")
	i := slices.IndexFunc(runs, func(command string) bool { return strings.Contains(command, "go build") })
	if i < 0 {
		t.Fatal("nothing is built")
	}
	build := exec.CommandContext(bounded(t), "sh", "-c", runs[i])
	build.Dir = copySource(t)
	build.Env = append(os.Environ(), "GOFLAGS=-n -buildvcs=false", "VERSION=v1")
	plan, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, plan[max(0, len(plan)-2000):])
	}
	const output = "/out/sluice"
	if !strings.Contains(string(plan), "a.out "+output) {
		t.Errorf("the build does not write %s", output)
	}
	if !slices.Contains(instructions(t, "COPY"), "--from=build "+output+" "+entrypoint(t)) {
		t.Errorf("%s is not what the image runs", output)
	}
}

func entrypoint(t *testing.T) string {
	t.Helper()
	return strings.Trim(instructions(t, "ENTRYPOINT")[0], `["]`)
}

func TestTheImageIsBuiltWithTheModulesGoAndRunsUnprivileged(t *testing.T) {
	t.Parallel()
	_, tag, _ := strings.Cut(instructions(t, "FROM")[0], "golang:")
	if version := strings.Fields(tag)[0]; !strings.Contains(readFile(t, root+"/go.mod"), "\ngo "+version+".") {
		t.Errorf("the image has Go %s, and go.mod another", version)
	}
	user, dirs := instructions(t, "USER")[0], instructions(t, "WORKDIR")
	if !slices.Contains(instructions(t, "COPY"), "--from=build --chown="+user+" /out/data "+dirs[len(dirs)-1]) || strings.HasPrefix(user, "0") {
		t.Errorf("user %s is root, or cannot write to its working directory", user)
	}
}
