package translate

import (
	"fmt"
	"strings"
)

// readOpenAIContent takes the content of a message or a result, of Chat or of Responses.
// Clients mix up the two APIs' parts, and no type means one thing here and another there.
func (r *requestReader) readOpenAIContent(content value) []part {
	switch {
	case content.IsString():
		return []part{{text: content.Text()}}
	case content.IsSet() && !content.IsArray():
		return []part{jsonPart(content)}
	}
	var parts []part
	for _, v := range content.Elements {
		switch kind := v.Type(); kind {
		case "text", "input_text", "output_text", "refusal", "":
			parts = append(parts, r.textPart(v.Get("text").Or(v.Get("refusal")).Or(v).Text(), v))
		case "image_url", "input_image":
			parts = append(parts, r.readOpenAIImage(v))
		case "file", "input_file":
			parts = append(parts, r.readOpenAIFile(v))
		case "thinking", "redacted_thinking", "reasoning": // as some providers of chat give it, and no other can use
		case "input_audio":
			r.bar(v.Get(kind).Or(v), "that API takes no input_audio")
			parts = append(parts, part{kind: partOfChat, raw: v.Raw()})
		default:
			r.bar(v, fmt.Sprintf("that API has no content of the type %s", label(kind)))
		}
	}
	return parts
}

func (r *requestReader) readOpenAIImage(v value) part {
	image := v.Get("image_url")
	if !image.IsSet() && v.Get("file_id").IsSet() {
		return r.uploadedFile(v)
	}
	m := mediaAt(image.Get("url").Or(image).Text())
	m.field = image.Or(v)
	m.detail = image.Get("detail").Or(v.Get("detail")).Text()
	return r.imagePart(m, v)
}

func (r *requestReader) readOpenAIFile(v value) part {
	file := v.Get("file").Or(v)
	var m *media
	field := file.Get("file_data").Or(v)
	switch data := file.Get("file_data").Text(); {
	case file.Get("file_id").IsSet():
		return r.uploadedFile(file)
	case data == "":
		m, field = &media{url: file.Get("file_url").Text()}, file.Get("file_url").Or(v)
	case strings.Contains(string(data), ":"):
		m = mediaAt(data)
		if m.url != "" && !isPDFOnTheWeb(m.url, file.Get("filename").Text()) {
			r.bar(field, "it is neither a data URL in base64 nor the web address of a PDF")
		}
	default:
		m = &media{mediaType: pdf, data: data}
	}
	m.field, m.filename = field, file.Get("filename").Text()
	return r.documentPart(m, v)
}

// isPDFOnTheWeb tells of a URL in file_data, where OpenRouter takes one. It takes sound and video there too, as no other API does.
func isPDFOnTheWeb(url, filename text) bool {
	path, _, _ := url.Cut("?")
	return url.HasPrefix("http") && (path.HasSuffix(".pdf") || filename.HasSuffix(".pdf"))
}

func (r *requestReader) uploadedFile(v value) part {
	r.bar(v.Get("file_id"), reasonStored)
	return part{kind: partOfChat, raw: `{"type":"file","file":{"file_id":"` + string(v.Get("file_id").Text()) + `"}}`}
}
