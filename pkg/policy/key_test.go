package policy

import (
	"encoding/json"
	"testing"
)

func TestAKeyEntersTheDigestAsInEveryRelease(t *testing.T) {
	key := &Key{Name: "shop", Hash: HashKey("secret"), Tier: "pro", DailyBudget: Dollar}
	const want = `{"Name":"shop","Hash":"","Tier":"pro","NamesUsers":false,"Burst":0,"Rate":0,"MaxQueued":0,"DailyBudget":1000000000,"Models":null}`
	if got, err := json.Marshal(key.digestForm()); err != nil || string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}
