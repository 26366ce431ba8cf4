package providers

import (
	"testing"

	"github.com/sluice/sluice/node"
	"github.com/sluice/sluice/node/nodetest"
	"github.com/sluice/sluice/node/settings"

	"github.com/sluice/sluice/pkg/policy"
)

// A layout is a way to spread the roles over processes. Callers must not be able to tell them apart.
type layout string

const (
	oneProcess layout = "one process"
	natsOnly   layout = "one process through NATS"
	rolesApart layout = "roles apart"
)

func inEachLayout(t *testing.T, test func(*testing.T, layout)) {
	inLayouts(t, test, oneProcess, natsOnly, rolesApart)
}

func inLayouts(t *testing.T, test func(*testing.T, layout), layouts ...layout) {
	t.Parallel()
	for _, l := range layouts {
		t.Run(string(l), func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// startNodes returns the node that has the ingress and the NATS server.
func (l layout) startNodes(t *testing.T, p *policy.Policy) *node.Node {
	t.Helper()
	switch l {
	case natsOnly:
		return nodetest.Start(t, p, nodetest.NATSOnly())
	case rolesApart:
		ingress := nodetest.Start(t, p, nodetest.Roles(settings.Ingress))
		nodetest.Start(t, p, nodetest.Roles(settings.Dispatcher), nodetest.On(ingress.NATSURL))
		nodetest.Start(t, p, nodetest.Roles(settings.Worker), nodetest.On(ingress.NATSURL))
		return ingress
	default:
		return nodetest.Start(t, p)
	}
}
