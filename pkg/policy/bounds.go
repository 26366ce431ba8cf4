package policy

// The bounds on the size of a policy.
const (
	MaxFileSize  = 1 << 20
	MaxKeys      = 1000
	maxModels    = 1000
	maxProviders = 1000
	maxTiers     = 1000
	maxFallbacks = 16
	maxMembers   = 256
	maxParams    = 64
	maxName      = 200
	maxSecret    = 8192
)

// The bounds of numbers. They keep every product of a rate, a count and a time within an int64.
const (
	minRate       = 0.00001 // about one a day, as a rate a second
	maxRate       = 1e9
	maxCount      = 1_000_000_000
	maxTPM        = 1_000_000_000_000
	maxOutput     = 100_000_000
	maxContext    = 1_000_000_000
	maxMultiplier = 100 * Unchanged
	maxBudget     = 100_000_000 * Dollar
)

func validRate(rate float64) bool { return rate == 0 || rate >= minRate && rate <= maxRate }
