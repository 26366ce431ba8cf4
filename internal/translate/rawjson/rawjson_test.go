package rawjson

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestEditsLeaveAllOtherBytes(t *testing.T) {
	root, err := Parse(`{"a": [1, "\u00e9" ,3], "b":{}, "c": { "d" : 1.0 }}`)
	if err != nil {
		t.Fatal(err)
	}
	var edits Edits
	edits.Remove(root.Get("a").First())
	edits.Set(root.Get("b"), "new", "true")
	edits.Remove(root.Get("absent"))
	if got, want := string(edits.Apply(root)), `{"a": [ "\u00e9",3], "b":{"new":true}, "c": { "d" : 1.0 }}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDepthIsBounded(t *testing.T) {
	if _, err := Parse(strings.Repeat("[", 1<<20)); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
	if Valid(strings.Repeat("[", 2000) + strings.Repeat("]", 2000)) {
		t.Error("what cannot be indexed is taken for valid")
	}
}

// rewrite writes a value anew, through its index.
func rewrite(w *Writer, name Text, v Value) {
	switch {
	case v.IsObject():
		w.Object(name)
		for key, member := range v.Members {
			rewrite(w, key, member)
		}
		w.End()
	case v.IsArray():
		w.Array(name)
		for _, element := range v.Elements {
			rewrite(w, Element, element)
		}
		w.End()
	case v.IsString():
		w.Text(name, Escape(v.Text().Decode()))
	default:
		w.Copy(name, v)
	}
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(` {"a\\":["\\\"", -1e3, null, {}, [], true], "": "\ud83d\ude00\n\ud83d é\/\u0001"} `)
	f.Add(`"\b\f\r\t\\u0041\ude00\ud83d\u0041\ud83d\ud83d\ude00\ufffd\ud83d"`)
	f.Add(`{"a":"`)
	f.Fuzz(func(t *testing.T, src string) {
		src = strings.ToValidUTF8(src, "")
		root, err := Parse(src)
		if err == nil && Valid(src) && !json.Valid([]byte(src)) {
			t.Fatalf("%s is taken for valid", src)
		}
		var got, want any
		if json.Unmarshal([]byte(src), &want) != nil || errors.Is(err, errTooLarge) {
			return
		}
		var w Writer
		rewrite(&w, Element, root)
		if err := json.Unmarshal(w.Bytes, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s: %v", src, w.Bytes, err)
		}
	})
}
