package dialect

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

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

// editEach returns an array with each element rewritten.
func editEach(array gjson.Result, edit func(gjson.Result) string) string {
	var elements []string
	for _, element := range array.Array() {
		elements = append(elements, edit(element))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// rawObject is a JSON object whose values are passed on unread.
type rawObject map[string]json.RawMessage

func (o rawObject) put(key string, value gjson.Result) {
	if value.Type != gjson.Null {
		o[key] = json.RawMessage(value.Raw)
	}
}

func (o rawObject) join() []byte {
	var members [][]byte
	for _, key := range slices.Sorted(maps.Keys(o)) {
		members = append(members, slices.Concat(encode(key), []byte(":"), o[key]))
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// pick returns those of an object's members that are named and not null.
func pick(from gjson.Result, keys ...string) rawObject {
	picked := rawObject{}
	for _, key := range keys {
		picked.put(key, from.Get(key))
	}
	return picked
}
