package translate

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api"
	"github.com/sluice/sluice/internal/translate/rawjson"
)

// media is an image or a document. It has either data or a url.
type media struct {
	mediaType text
	data      text // in base64
	url       text

	field    value // where the request has it
	filename text
	detail   text // how closely OpenAI's models look at an image
}

const pdf = "application/pdf"

var imageTypesOfMessages = []text{"image/jpeg", "image/png", "image/gif", "image/webp"}

// mediaAt returns the media that a URL names or holds.
func mediaAt(url text) *media {
	if !url.HasPrefix("data:") {
		return &media{url: url}
	}
	header, data, _ := url[len("data:"):].Cut(",")
	if !header.HasSuffix(";base64") {
		return &media{url: url}
	}
	mediaType, _, _ := header.Cut(";")
	mediaType = rawjson.Escape(strings.ToLower(mediaType.Decode()))
	if mediaType == "image/jpg" { // a common slip, which OpenAI forgives
		mediaType = "image/jpeg"
	}
	return &media{mediaType: mediaType, data: data}
}

// asURL returns the pieces of a URL that names or holds the media.
func (m *media) asURL() []text {
	if m.url != "" {
		return []text{m.url}
	}
	return []text{"data:", m.mediaType, ";base64,", m.data}
}

// imageOpenings is how the base64 of each kind of image starts.
var imageOpenings = map[string]text{"/9j/": "image/jpeg", `\/9j`: "image/jpeg", "iVBO": "image/png", "R0lG": "image/gif", "UklG": "image/webp"}

// realType goes by an image's data. Many programs call every image a JPEG, which OpenAI forgives and Anthropic does not.
func (m *media) realType() text {
	const opening = 4
	if m.mediaType.HasPrefix("image/") && len(m.data) >= opening {
		return cmp.Or(imageOpenings[string(m.data[:opening])], m.mediaType)
	}
	return m.mediaType
}

// name returns a file name, which OpenAI demands with a file's data.
func (m *media) name() text {
	if m.mediaType == pdf && !m.filename.HasSuffix(".pdf") {
		return cmp.Or(m.filename, "document") + ".pdf"
	}
	return cmp.Or(m.filename, "document")
}

func (r *requestReader) imagePart(m *media, holder value) part {
	switch {
	case m.url == "" && m.data == "":
		r.bar(m.field, "it is an image with neither data nor a URL")
	case m.url.HasPrefix("data:") || m.url == "" && !slices.Contains(imageTypesOfMessages, m.mediaType):
		r.bar(m.field, "Messages takes images only as JPEG, PNG, GIF or WebP, in base64", api.Messages)
	}
	return part{kind: partImage, media: m, cacheMark: r.readCacheMark(holder)}
}

func (r *requestReader) documentPart(m *media, holder value) part {
	switch {
	case m.url != "":
		r.bar(m.field, "Chat Completions takes a file's data, and not its URL", api.Chat)
	case m.mediaType.HasPrefix("image/"):
		return r.imagePart(m, holder)
	case m.mediaType.HasPrefix("text/") || m.mediaType == "application/json":
		if plain, err := base64.StdEncoding.DecodeString(m.data.Decode()); err == nil {
			return r.textPart(titled(m.filename, rawjson.Escape(string(plain))), holder)
		}
		r.bar(m.field, "it is a file whose data is not base64")
	case m.mediaType != pdf:
		r.bar(m.field, "that API takes files only as PDF or text", api.Chat, api.Messages)
	}
	return part{kind: partDocument, media: m, cacheMark: r.readCacheMark(holder)}
}

// titled joins a heading and what it stands over, if there is a heading.
func titled(heading, body text) text {
	if heading == "" {
		return body
	}
	return heading + paragraphBreak + body
}
