package dialect

import "unicode/utf8"

// text measures text as UTF-8.
type text struct {
	bytes int64
	wide  int64 // those of the bytes that are not ASCII
}

func (t *text) add(other text) {
	t.bytes += other.bytes
	t.wide += other.wide
}

func (t *text) addString(s string) {
	t.bytes += int64(len(s))
	for i := range len(s) {
		t.wide += int64(s[i] >> 7)
	}
}

// addUnit adds a UTF-16 code unit and returns its bytes. A surrogate counts as three, as a lone one would.
func (t *text) addUnit(unit uint16) int64 {
	size := int64(3)
	switch {
	case unit < utf8.RuneSelf:
		t.bytes++
		return 1
	case unit < 0x800:
		size = 2
	}
	t.add(text{size, size})
	return size
}

// tokens estimates four ASCII characters to a token, and one token to a Thai or Chinese character.
func (t text) tokens() int64 { return (t.bytes-t.wide+3)/4 + (t.wide+2)/3 }

const (
	imageTokens = 1_500 // about what a screenshot is billed as
	// A PDF or a recording is mostly not text: this many bytes of base64 make a token.
	fileBytesPerToken = 100
	// unseenMax is held, once, for input that the request names but does not carry.
	unseenMax = 256_000
	// toolsMax is held for the instructions that providers add to a request with tools.
	toolsMax = 1_024
	// windowMax is more than any model's context window, and so bounds what attachments can be billed as.
	windowMax = 2 << 20
)

// load is what a request gives a model to read.
type load struct {
	text      text
	escaping  int64 // bytes that only spell escapes
	numbers   int64 // in the prompt; token ids, for embeddings
	images    int64
	files     int64
	media     int64 // bytes of images and files
	fileBytes int64
	part      part
}

// part is what has been found in the object being scanned. Its type, which may come last, says what it is.
type part struct {
	payload text // strings under keys that hold media
	unseen  bool // refers to something that the provider will fetch
}

func holdsMedia(quotedKey []byte) bool {
	switch string(quotedKey) {
	case `"url"`, `"image_url"`, `"data"`, `"file_data"`:
		return true
	default:
		return false
	}
}

// enter starts on an object, and returns what leave needs at its end.
func (l *load) enter() part {
	outer := l.part
	l.part = part{}
	return outer
}

// leave ends an object. What its type does not account for is left to the object around it.
func (l *load) leave(outer part, quotedType []byte) {
	const longestLink = 2048
	found := l.part
	l.part = outer
	kind := string(quotedType)
	if kind == `"document"` && found.payload.bytes == 0 {
		kind = "" // its source was text or a file, and has been counted
	}
	switch kind {
	case `"image"`, `"image_url"`, `"input_image"`, `"computer_screenshot"`:
		l.images++
		l.media += found.payload.bytes
	case `"file"`, `"input_file"`, `"input_audio"`, `"audio_url"`, `"video_url"`, `"document"`:
		l.files++
		l.media += found.payload.bytes
		l.fileBytes += found.payload.bytes
		l.part.unseen = outer.unseen || found.payload.bytes <= longestLink
	case `"text"`:
		l.text.add(found.payload)
	case `"item_reference"`:
		l.part.unseen = true
		fallthrough
	default:
		l.part.payload.add(found.payload)
		l.part.unseen = l.part.unseen || found.unseen
	}
}

// inputTokens returns an estimate of a request's input, and the most that it can be.
//
// No token is shorter than a byte, and a chat template adds fewer tokens to a
// message than JSON adds bytes, so the body's decoded length bounds its text.
func inputTokens(o *outline, sh *shape, bodyBytes int) (estimate, most int64) {
	l := o.load
	l.text.add(l.part.payload)
	estimate = max(1, l.text.tokens()+l.numbers+(l.images+l.files)*imageTokens+l.fileBytes/fileBytesPerToken)
	if len(sh.caps) == 0 && l.numbers > 0 && l.media == 0 {
		return estimate, l.numbers + l.text.bytes + 1
	}
	most = int64(bodyBytes) - l.escaping - l.media + min(windowMax, (l.images+l.files)*sh.imageMax+l.fileBytes)
	if o.has(fieldTools) {
		most += toolsMax
	}
	if l.part.unseen || sh.recalled(o) {
		most += unseenMax
	}
	return estimate, max(estimate, most)
}
