package deploy

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/test/proc"
)

func TestMain(m *testing.M) {
	for _, user := range []string{"sluice", "shop", "reports"} {
		if err := os.Setenv("NATS_"+strings.ToUpper(user)+"_PASSWORD", password(user)); err != nil {
			panic(err)
		}
	}
	proc.Main(m)
}
