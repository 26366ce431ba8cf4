package dialect

import "unicode/utf8"

// textSize measures text as UTF-8.
type textSize struct {
	bytes    int64
	nonASCII int64 // those of the bytes that are not ASCII
}

func (t *textSize) add(other textSize) {
	t.bytes += other.bytes
	t.nonASCII += other.nonASCII
}

func (t *textSize) addString(s string) {
	t.bytes += int64(len(s))
	for i := range len(s) {
		t.nonASCII += int64(s[i] >> 7)
	}
}

// addUnit adds a UTF-16 code unit and returns its bytes. A surrogate counts as three, as a lone one would.
func (t *textSize) addUnit(unit uint16) int64 {
	size := int64(3)
	switch {
	case unit < utf8.RuneSelf:
		t.bytes++
		return 1
	case unit < 0x800:
		size = 2
	}
	t.add(textSize{size, size})
	return size
}

// tokens estimates four ASCII characters to a token, and one token to a Thai or Chinese character.
func (t textSize) tokens() int64 { return (t.bytes-t.nonASCII+3)/4 + (t.nonASCII+2)/3 }

const (
	imageTokens = 1_500 // about what a screenshot is billed as
	// A PDF or a recording is mostly not text: this many bytes of base64 make a token.
	fileBytesPerToken = 100
	// maxUnseenTokens is held, once, for input that the request names but does not carry.
	maxUnseenTokens = 256_000
	// maxToolPromptTokens is held for the instructions that providers add to a request with tools.
	maxToolPromptTokens = 1_024
	// maxContextTokens is more than any model's context window, and so bounds what attachments can be billed as.
	maxContextTokens = 2 << 20
)

// inputSize measures what a request gives a model to read.
type inputSize struct {
	text      textSize
	escaping  int64 // bytes that only spell escapes
	numbers   int64 // in the prompt; token ids, for embeddings
	images    int64
	files     int64
	media     int64 // bytes of images and files
	fileBytes int64
	part      contentPart
}

// contentPart is what has been found in the object being scanned. Its type, which may come last, says what it is.
type contentPart struct {
	payload textSize // strings under keys that hold media
	unseen  bool     // refers to something that the provider will fetch
}

// holdsToolInput reports whether a key holds a tool call's input, which the model sees as text whatever it looks like.
func holdsToolInput(quotedKey []byte) bool { return string(quotedKey) == `"input"` }

func holdsPartType(quotedKey []byte) bool { return string(quotedKey) == `"type"` }

func holdsFileID(quotedKey []byte) bool { return string(quotedKey) == `"file_id"` }

// holdsMedia reports whether a key's string may be an attachment or a link to one. The part's type decides.
func holdsMedia(quotedKey []byte) bool {
	switch string(quotedKey) {
	case `"url"`, `"image_url"`, `"data"`, `"file_data"`:
		return true
	default:
		return false
	}
}

// enter starts on an object, and returns what leave needs at its end.
func (in *inputSize) enter() contentPart {
	outer := in.part
	in.part = contentPart{}
	return outer
}

// leave ends an object. What its type does not account for is left to the object around it.
func (in *inputSize) leave(outer contentPart, quotedType []byte) {
	const maxLinkBytes = 2048
	found := in.part
	in.part = outer
	kind := string(quotedType)
	if kind == `"document"` && found.payload.bytes == 0 {
		kind = "" // its source was text or a file, and has been counted
	}
	switch kind {
	case `"image"`, `"image_url"`, `"input_image"`, `"computer_screenshot"`:
		in.images++
		in.media += found.payload.bytes
	case `"file"`, `"input_file"`, `"input_audio"`, `"audio_url"`, `"video_url"`, `"document"`:
		in.files++
		in.media += found.payload.bytes
		in.fileBytes += found.payload.bytes
		in.part.unseen = outer.unseen || found.payload.bytes <= maxLinkBytes
	case `"text"`:
		in.text.add(found.payload)
	case `"item_reference"`:
		in.part.unseen = true
		fallthrough
	default:
		in.part.payload.add(found.payload)
		in.part.unseen = in.part.unseen || found.unseen
	}
}

// inputTokens returns an estimate of a request's input, and an upper bound. The estimate sets
// the pace; the bound sizes the hold, so that a budget cannot be overspent.
//
// No token is shorter than a byte, and a chat template adds fewer tokens to a
// message than JSON adds bytes, so the body's decoded length bounds its text.
func inputTokens(o *outline, sh *requestShape, bodyBytes int) (estimate, upperBound int64) {
	in := o.input
	in.text.add(in.part.payload)
	estimate = max(1, in.text.tokens()+in.numbers+(in.images+in.files)*imageTokens+in.fileBytes/fileBytesPerToken)
	if len(sh.caps)+len(sh.storedInput) == 0 && in.numbers > 0 && in.media == 0 { // embeddings of token ids
		return estimate, in.numbers + in.text.bytes + 1
	}
	upperBound = int64(bodyBytes) - in.escaping - in.media + min(maxContextTokens, (in.images+in.files)*sh.maxImageTokens+in.fileBytes)
	if o.has(fieldTools) {
		upperBound += maxToolPromptTokens
	}
	if in.part.unseen || sh.usesStoredInput(o) {
		upperBound += maxUnseenTokens
	}
	return estimate, max(estimate, upperBound)
}

// dearerImages returns how many more tokens a request's attachments can be billed as in another API than in its own.
func dearerImages(o *outline, sh *requestShape) int64 {
	if sh.maxImageTokens == 0 {
		return 0
	}
	return min(maxContextTokens, (o.input.images+o.input.files)*(maxOpenAIImageTokens-sh.maxImageTokens))
}
