package providerkind

import (
	"regexp"
	"strconv"
	"strings"
)

// Traits is what a model's name tells of the requests that it takes, at whichever provider.
// The zero value is for a name that tells nothing.
type Traits struct {
	// Efforts is the reasoning efforts that it takes, from the least. It is nil if they are not known.
	Efforts     []string
	NoReasoning bool
	// Adaptive says that it decides how long to think, where earlier Claude models take a budget.
	Adaptive bool
	// CachesIfAsked says that it caches no prompt without a cache_control.
	CachesIfAsked bool

	FixedSampling        bool // it refuses temperature, top_p and top_k
	NoEffortWithChatTool bool // in chat, it refuses a reasoning effort beside tools
	NoMaxTokens          bool // in chat, its cap must be max_completion_tokens
	NoStop               bool // it refuses stop sequences
	NoForcedTool         bool
	NoPrefill            bool // the last message must be the user's
	NoOutputSchema       bool // in Messages, it has no structured output
}

var (
	// As in claude-opus-4-7, claude-sonnet-4-20250514, claude-sonnet-4.5 and claude-3-7-sonnet.
	claudeName = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d)(?:[-.](\d))?(?:\D|$)`)
	gptName    = regexp.MustCompile(`(?:^|[/.:])gpt-(\d)(?:\.(\d))?`)
	oName      = regexp.MustCompile(`(?:^|/)o\d(?:-|$)`)
)

// TraitsOf returns the traits of the model that a provider knows by a name.
// A version later than any known has the traits of the latest.
func TraitsOf(model string) Traits {
	model = strings.ToLower(model)
	if version := versionIn(model, claudeName); version > 0 {
		return claudeTraits(version)
	}
	if version := versionIn(model, gptName); version > 0 {
		return gptTraits(version)
	}
	switch {
	case oName.MatchString(model):
		return Traits{Efforts: []string{"low", "medium", "high"}, FixedSampling: true, NoMaxTokens: true, NoStop: true}
	case strings.Contains(model, "gpt-oss"):
		return Traits{Efforts: []string{"low", "medium", "high"}}
	default:
		return Traits{}
	}
}

// versionIn returns 47 for version 4.7, and 0 if the name does not match.
func versionIn(model string, name *regexp.Regexp) int {
	match := name.FindStringSubmatch(model)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2]) // 0 if there is none
	return 10*major + minor
}

func claudeTraits(version int) Traits {
	t := Traits{
		CachesIfAsked: true, NoReasoning: version < 37, NoOutputSchema: version < 45,
		Adaptive: version >= 46, NoPrefill: version >= 46, FixedSampling: version >= 47, NoForcedTool: version >= 51,
	}
	switch {
	case version >= 47:
		t.Efforts = []string{"low", "medium", "high", "xhigh", "max"}
	case version == 46:
		t.Efforts = []string{"low", "medium", "high", "max"}
	}
	return t
}

func gptTraits(version int) Traits {
	t := Traits{
		NoReasoning: version < 50, FixedSampling: version >= 50, NoMaxTokens: version >= 50, NoStop: version >= 50,
		NoEffortWithChatTool: version >= 54,
	}
	switch {
	case version >= 56:
		t.Efforts = []string{"none", "low", "medium", "high", "xhigh", "max"}
	case version >= 52:
		t.Efforts = []string{"none", "low", "medium", "high", "xhigh"}
	case version == 51:
		t.Efforts = []string{"none", "low", "medium", "high"}
	case version == 50:
		t.Efforts = []string{"minimal", "low", "medium", "high"}
	}
	return t
}
