package policy

import (
	"cmp"
	"math"
)

// readTier adds a tier, or changes the given fields of a built-in one.
func (r *reader) readTier(name string, v value) {
	t := cmp.Or(r.policy.Tiers[name], &Tier{Name: name, Weight: 1})
	r.policy.Tiers[name] = t
	f := v.fields("burst", "rate", "weight", "wait", "daily_budget", "monthly_budget", "max_tokens", "priority")
	f.bucket(&t.Burst, &t.Rate)
	f["weight"].number(&t.Weight, 0.001, 1e6)
	f["wait"].duration(&t.Wait, 0, day)
	f["daily_budget"].budget(&t.DailyBudget)
	f["monthly_budget"].budget(&t.MonthlyBudget)
	whole(f["max_tokens"], &t.MaxTokens, 0, maxOutput)
	if background := oneOf(f["priority"], "priority", map[string]*bool{"normal": new(false), "background": new(true)}); background != nil {
		t.Background = *background
	}
}

func (r *reader) readTeam(name string, v value) {
	t := &Team{Name: name}
	if r.policy.Teams == nil {
		r.policy.Teams = map[string]*Team{}
	}
	r.policy.Teams[name] = t
	f := v.fields("daily_budget", "monthly_budget")
	f["daily_budget"].budget(&t.DailyBudget)
	f["monthly_budget"].budget(&t.MonthlyBudget)
}

// bucket reads a token bucket. Afterwards burst and rate are both zero, or both above it.
func (f fields) bucket(burst *int, rate *float64) {
	before := len(f["rate"].reader.mistakes)
	f["rate"].pace(rate)
	whole(f["burst"], burst, 1, maxCount)
	if *rate == 0 && f["burst"].given() && len(f["rate"].reader.mistakes) == before {
		f["burst"].fail("%s", burstWithoutRate)
	}
	*burst = burstFor(*burst, *rate)
}

const burstWithoutRate = "a burst without a rate would never refill: add rate, in calls a second"

// burstFor returns the burst in force: by default, one second of the rate.
func burstFor(burst int, rate float64) int {
	if rate == 0 {
		return 0
	}
	return cmp.Or(burst, int(math.Ceil(rate)))
}

func (r *reader) readKeys(v value) {
	lineOfName, lineOfHash := map[string]int{}, map[string]int{}
	for _, item := range v.items(MaxKeys) {
		if item.node.kind != mapping {
			item.fail("expected a name and a key, as in - {name: shop, key: \"${SHOP_KEY}\"}")
			continue
		}
		f := item.fields("name", "key", "key_file", "expires", "tier", "team", "names_users",
			"burst", "rate", "max_queued", "daily_budget", "monthly_budget", "models", "webhook")
		k := r.readKey(f)
		if line, ok := lineOfName[k.Name]; ok && k.Name != "" {
			f["name"].reject("is also the name of the key on line %d: rename one", line)
		}
		if line, ok := lineOfHash[k.Hash]; ok && k.Hash != "" {
			f["key"].fail("is the same secret as the key on line %d: give each its own", line)
		}
		lineOfName[k.Name], lineOfHash[k.Hash] = f["name"].line, f["key"].line
		r.policy.Keys[k.Name] = k
	}
}

// readKey turns the text of each setting into its value, and then applies the rules that all keys share.
func (r *reader) readKey(f fields) *Key {
	k := &Key{Tier: DefaultTier}
	f.require("name", "add the name under which this caller's usage is shown")
	f["name"].name(&k.Name)
	if !f["key_file"].given() {
		f.require("key", "add the caller's secret, as in key: ${SHOP_KEY}")
	}
	switch secret, ok := f.keyOrFile(r.Secrets.NoCallerKeys); {
	case ok && secret == "":
		f["key"].fail("is empty: give the caller a secret, or remove this entry")
	case ok:
		k.Hash = HashKey(secret)
	}
	if tier := oneOf(f["tier"], "tier", r.policy.Tiers); tier != nil {
		k.Tier = tier.Name
	}
	f["team"].name(&k.Team)
	parsed(f["expires"], &k.Expires, r.policy.ParseExpiry)
	f["names_users"].flag(&k.NamesUsers)
	f.bucket(&k.Burst, &k.Rate)
	whole(f["max_queued"], &k.MaxQueued, 0, maxCount)
	f["daily_budget"].budget(&k.DailyBudget)
	f["monthly_budget"].budget(&k.MonthlyBudget)
	k.Webhook = r.readWebhook(f["webhook"])
	models := f["models"].items(maxModels)
	if f["models"].given() && len(models) == 0 {
		f["models"].fail("names no model: list some, or remove the field to allow all")
	}
	for _, item := range models {
		if item.node.text == Wildcard {
			k.Models = append(k.Models, Wildcard)
		} else {
			k.Models = append(k.Models, r.modelName(item))
		}
	}
	// After a mistake the key or the policy is incomplete, and its rules would only report that mistake again.
	if len(r.mistakes) == 0 {
		if setting, err := r.policy.completeKey(k); err != nil {
			f[setting].fail("%v", err)
		}
	}
	return k
}
