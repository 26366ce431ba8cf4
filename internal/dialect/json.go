package dialect

import (
	"encoding/json"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// encode is for this package's own types, which always encode.
func encode[T any](v T) []byte {
	data, _ := json.Marshal(v)
	return data
}

// oneLine compacts valid JSON, for the data of an event.
func oneLine(data []byte) []byte { return []byte(gjson.GetBytes(data, "@ugly").Raw) }

// set, setRaw and remove return an edited copy. A path that does not fit the text leaves it as it was.
func set[T string | int | int64 | bool](data []byte, path string, value T) []byte {
	return setRaw(data, path, string(encode(value)))
}

func setRaw(data []byte, path, raw string) []byte {
	if edited, err := sjson.SetRawBytes(data, path, []byte(raw)); err == nil {
		return edited
	}
	return data
}

func remove(data []byte, path string) []byte {
	if edited, err := sjson.DeleteBytes(data, path); err == nil {
		return edited
	}
	return data
}

// withMember returns a value with one member replaced.
func withMember(v gjson.Result, name, raw string) string {
	return string(setRaw([]byte(v.Raw), name, raw))
}
