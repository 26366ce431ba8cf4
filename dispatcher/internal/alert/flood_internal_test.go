package alert

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/status"
	"github.com/sluice/sluice/internal/work"
)

func TestEachFloodThatLastsIsToldOnce(t *testing.T) {
	r := newRig(t)
	a := r.open()
	r.run(a)
	at := r.now.Add(-time.Hour)
	flood := func(seconds int, owners ...work.Owner) {
		var floods []status.Flood
		for _, owner := range owners {
			floods = append(floods, status.Flood{Owner: owner, Sends: 1700, Offered: 1800, Refused: 1500})
		}
		for range seconds {
			at = at.Add(time.Second)
			a.Floods(at, floods)
		}
	}
	flood(5, work.Owner{User: "burst"})
	flood(60, alice)
	flood(60, alice, work.Owner{Key: "<!channel>"})
	flood(60)
	flood(60, alice, work.Owner{})
	r.count(r.drain(a), map[string]int{
		"There is a flood from user `alice` (key `shop`), which sends 1,700 of the 1,800 calls a second. In all, 1,500 a second are refused.": 1,
		"flood from key `&lt;!channel&gt;`": 1, "from no one caller": 1, "burst": 0,
	})

	for i := range 2 * maxFloods {
		flood(10, work.Owner{User: fmt.Sprint("id-", i)})
	}
	r.count(r.drain(a), map[string]int{"There is a flood": maxFloods - 3})
}
