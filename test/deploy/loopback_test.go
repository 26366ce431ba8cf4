package deploy

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sluice/sluice/test/proc"
)

// loopback stands in for Docker's network and mounts. It gives each port of each
// container a free loopback address, and each mount a folder of its own.
type loopback struct {
	t         *testing.T
	project   *types.Project
	addresses map[string]string // by container:port
}

// A container is one copy of a service, with its settings rewritten for loopback.
type container struct {
	name                 string
	env                  proc.Env
	command, healthcheck []string
}

func containerName(service string, replica int) string { return fmt.Sprint(service, "#", replica) }

func (l *loopback) address(container, port string) string {
	key := container + ":" + port
	if l.addresses[key] == "" {
		l.addresses[key] = proc.FreeAddress(l.t)
	}
	return l.addresses[key]
}

// published returns what stands in for a port on the host.
func (l *loopback) published(port string) string {
	l.t.Helper()
	for _, service := range l.project.Services {
		for _, p := range service.Ports {
			if p.Published == port {
				return l.address(containerName(service.Name, 0), fmt.Sprint(p.Target))
			}
		}
	}
	l.t.Fatalf("port %s is not published", port)
	return ""
}

var hostAndPort = regexp.MustCompile(`([\w.-]+):(\d{4})\b`)

// rewrite maps the addresses in a text as one container sees them.
func (l *loopback) rewrite(self, text string) string {
	return hostAndPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		switch _, isService := l.project.Services[host]; {
		case isService:
			return l.address(containerName(host, 0), port)
		case host == "0.0.0.0":
			return l.address(self, port)
		case host == "127.0.0.1": // out of other containers' reach
			return l.address(self+" alone", port)
		}
		l.t.Fatalf("%s names %s, which is no service", self, address)
		return ""
	})
}

func (l *loopback) container(service types.ServiceConfig, replica int) container {
	c := container{name: containerName(service.Name, replica), env: proc.Env{}}
	var mounts []string
	for _, volume := range service.Volumes {
		mounts = append(mounts, volume.Target, l.mount(c.name, volume))
	}
	paths := strings.NewReplacer(mounts...)
	mapped := func(texts ...string) (all []string) {
		for _, text := range texts {
			all = append(all, paths.Replace(l.rewrite(c.name, text)))
		}
		return all
	}
	for name, value := range service.Environment {
		c.env[name] = mapped(*value)[0]
	}
	c.command = mapped(service.Command...)
	if service.HealthCheck != nil {
		c.healthcheck = mapped(service.HealthCheck.Test[1:]...)
	}
	return c
}

func (l *loopback) mount(self string, volume types.ServiceVolumeConfig) (dir string) {
	dir = l.t.TempDir()
	if volume.Type != types.VolumeTypeBind {
		return dir
	}
	files, err := fs.Glob(os.DirFS(volume.Source), "*")
	check(l.t, err)
	for _, name := range files {
		text := readFile(l.t, filepath.Join(volume.Source, name))
		writeFile(l.t, dir, name, []byte(l.rewrite(self, comment.ReplaceAllString(text, ""))))
	}
	return dir
}

var comment = regexp.MustCompile(`(?m)^\s*#.*$`)
