package policy

// Key is one caller of the API.
type Key struct {
	Name        string
	Hash        string // HashKey of the secret; empty in a process that does not hold it
	Tier        string
	NamesUsers  bool
	Burst       int
	Rate        float64 // a second
	MaxQueued   int
	DailyBudget Money
	Models      []string // empty allows all
}
