package translate

import "github.com/sluice/sluice/internal/api"

// Request is a request in the neutral form. It points into the caller's body, and is not changed once it has been read.
type Request struct {
	from api.Endpoint
	root value // the caller's body

	system []part // what comes before the conversation
	turns  []*turn

	tools      []*tool
	toolByName map[text]*tool
	choice     toolChoice
	oneCall    bool // the model may call only one tool in a turn

	format    outputFormat
	thinking  thinking
	stop      []text
	stopField value

	maxOutput               int64 // zero for no cap
	temperature, topP, topK value

	user, cacheKey, serviceTier, verbosity text

	cacheMarks  int    // how many parts, calls and tools have a mark
	cacheAtEnd  string // the caller's own mark for the whole request
	noAutoCache bool   // the caller wants nothing cached but what it marks

	stream, streamsUsage bool

	barred  map[api.Endpoint]*Unsupported
	leftOut []string
}

func (r *Request) marksCache() bool { return r.cacheMarks > 0 || r.cacheAtEnd != "" }

// expectsCache reports whether the caller counts on caching that it has not asked for, as OpenAI's APIs give it.
func (r *Request) expectsCache() bool {
	return r.from != api.Messages && !r.marksCache() && !r.noAutoCache
}

type role int

const (
	roleUser role = iota
	roleAssistant
	roleSystem
)

// A turn is all that one role says before another speaks.
type turn struct {
	role  role
	parts []part
	calls []*call // the assistant's, which follow its parts
}

type partKind int

const (
	partText partKind = iota
	partImage
	partDocument
	partReasoning
	// partOfChat is one that only chat has a form for, such as audio. Cursor's requests may hold them.
	partOfChat
)

type part struct {
	kind      partKind
	text      text
	media     *media // of an image or a document
	seal      *seal  // of reasoning
	raw       string // of a partOfChat
	cacheMark string // the JSON of a cache_control
}

// A call is the assistant's use of a tool, together with its result. Keeping the two together
// gives every writer what providers demand: each call has one result, straight after the turn, with the same id.
type call struct {
	id        text
	name      text // as providers know the tool
	arguments arguments
	cacheMark string

	answered bool
	result   result
}

// arguments has one of its fields set, or none for a call without arguments.
type arguments struct {
	object   value // as Messages has them
	encoded  text  // JSON in a string, as OpenAI's APIs have them; it need not be valid
	freeText *text // the input of a custom tool
}

type result struct {
	parts     []part
	failed    bool
	cacheMark string
}

type choiceMode int

const (
	chooseUnsaid choiceMode = iota
	chooseAuto
	chooseNone
	chooseAny
	chooseNamed
)

type toolChoice struct {
	mode choiceMode
	name text // as providers know the tool
}

func (c toolChoice) forces() bool { return c.mode == chooseAny || c.mode == chooseNamed }

// outputFormat is the form that the answer's text must have.
type outputFormat struct {
	isJSON            bool
	schema            value // absent if any object will do
	name, description text
	strict            bool
}

// thinking is what the caller says about reasoning.
type thinking struct {
	effort  text // one of efforts, or empty
	visible bool // the caller wants to read it
}

// efforts is every reasoning effort, from the least.
var efforts = []text{effortNone, "minimal", "low", "medium", "high", "xhigh", "max"}

const effortNone = "none"

func (t thinking) isWanted() bool { return t.effort != "" && t.effort != effortNone }
