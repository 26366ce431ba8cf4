// Command showpolicy prints what a policy file means, as JSON with every default filled in.
// The tests build it against each version's pkg/policy.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/sluice/sluice/pkg/policy"
)

func main() {
	p, err := policy.Load(os.Args[1], policy.Options{})
	if err != nil {
		log.Fatal(err)
	}
	shown := struct {
		Policy   *policy.Policy
		Timezone string // a time.Location has no JSON of its own
	}{p, p.Budget.Timezone.String()}
	if err := json.NewEncoder(os.Stdout).Encode(shown); err != nil {
		log.Fatal(err)
	}
}
