package deploy

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/test/proc"
)

// loadCompose validates compose.yaml as Docker Compose does, with no .env and only the given variables.
func loadCompose(t *testing.T, env ...string) *types.Project {
	t.Helper()
	options, err := cli.NewProjectOptions([]string{root + "/compose.yaml"}, cli.WithEnv(env))
	check(t, err)
	project, err := options.LoadProject(t.Context())
	check(t, err)
	return project
}

func TestComposeIsSafeToStartAndStop(t *testing.T) {
	t.Parallel()
	for name, service := range loadCompose(t).Services {
		if service.Restart != types.RestartPolicyUnlessStopped {
			t.Errorf("%s is not restarted", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" || name == "worker" || name == "dispatcher" {
				t.Errorf("%s publishes port %s beyond loopback, or cannot scale because of it", name, port.Published)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == types.VolumeTypeBind && (err != nil || !volume.ReadOnly) {
				t.Errorf("%s mounts %s, which is writable or missing: %v", name, volume.Source, err)
			}
		}
		if !slices.Contains(service.Command, "serve") {
			continue
		}
		drain, err := time.ParseDuration(*service.Environment["SLUICE_DRAIN"])
		check(t, err)
		if time.Duration(*service.StopGracePeriod) <= drain {
			t.Errorf("%s is killed before it has drained", name)
		}
		if *service.Environment["SLUICE_ADMIN_LISTEN"] != "0.0.0.0:8081" || *service.Environment["SLUICE_ADMIN_TOKEN"] == "" {
			t.Errorf("%s is out of Prometheus's reach, or has no admin token", name)
		}
	}
}

func TestEveryDefaultSecretCanBeReplaced(t *testing.T) {
	t.Parallel()
	project := loadCompose(t, "NATS_ROUTE_PASSWORD=a", "NATS_SLUICE_PASSWORD=b", "NATS_SHOP_PASSWORD=c", "NATS_REPORTS_PASSWORD=d",
		"SLUICE_ADMIN_TOKEN=e", "SHOP_KEY=f", "GRAFANA_PASSWORD=g")
	for _, service := range project.Services {
		for name, value := range service.Environment {
			if strings.Contains(*value, "demo-") {
				t.Errorf("%s keeps a default in %s", service.Name, name)
			}
		}
	}
}

// up starts the services as processes, all but Prometheus and Grafana, and waits until Sluice's are healthy.
func up(t *testing.T, project *types.Project) *loopback {
	t.Helper()
	host := &loopback{t: t, project: project, addresses: map[string]string{}}
	binary := proc.Binary(t)
	var built []container
	for _, service := range project.Services {
		for replica := range service.GetScale() {
			switch {
			case service.Build != nil:
				built = append(built, host.container(service, replica))
			case strings.HasPrefix(service.Image, "nats:"):
				c := host.container(service, replica)
				if len(c.command) != 3 || c.command[0] != "nats-server" || c.command[1] != "--config" {
					t.Fatalf("%s runs %q, which is more than a config file", c.name, c.command)
				}
				proc.RunNATS(t, c.command[2], c.env)
				defer func() { awaitOK(t, c.healthcheck[len(c.healthcheck)-1]) }()
			}
		}
	}
	var processes []*proc.Process
	for _, c := range built {
		processes = append(processes, proc.Start(t, c.name, c.env, binary, c.command...))
	}
	for i, c := range built {
		processes[i].AwaitLog("sluice is ready|listening on")
		if c.healthcheck == nil {
			continue
		}
		if c.healthcheck[0] != entrypoint(t) || proc.Start(t, c.name+" health", c.env, binary, c.healthcheck[1:]...).Wait() != 0 {
			t.Fatalf("%s fails its health check %q", c.name, c.healthcheck)
		}
	}
	return host
}

func awaitOK(t *testing.T, url string) {
	t.Helper()
	proc.Await(t, url, func() bool {
		response, err := http.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func TestComposeServesWhenRunAsProcesses(t *testing.T) {
	t.Parallel()
	const key = "demo-shop-key"
	host := up(t, loadCompose(t))
	proc.Await(t, "an ingress, two dispatchers and two workers", func() bool {
		status := fetch(t, http.DefaultClient, http.MethodGet, "http://"+host.published("8081")+"/admin/v1/status", "demo-admin-token", "")
		var roles []string
		for _, role := range gjson.GetBytes(status, "processes.#.roles.0").Array() {
			roles = append(roles, role.Str)
		}
		slices.Sort(roles)
		return slices.Equal(roles, []string{"dispatcher", "dispatcher", "ingress", "worker", "worker"})
	})
	callsOverHTTP(t, http.DefaultClient, "http://"+host.published("8080"), key)

	// Ingress is on one node, so two of these callers are not on its node.
	for _, port := range []string{"4222", "4223", "4224"} {
		shop := client.New(login(t, host.published(port), "shop"), client.WithKey(key))
		callsPlain(t, shop)
		callsStreamed(t, shop)
		hangsUp(t, shop, "http://"+host.address(containerName("simulated-provider", 0), "9090"))
	}
}
