package rawjson

import "testing"

func TestLocate(t *testing.T) {
	for object, want := range map[string]string{
		`{"a":1}`: `1`,
		` { "b" : {"a":0} , "a" : [ 1, {"]":"}\\"}, [], null ] } `: `[ 1, {"]":"}\\"}, [], null ]`,
		`{"b":"\"a\":0","a":"say \"x\"","a":2}`:                    `"say \"x\""`,
		`{"b":["a"],"c":true}`:                                     ``,
		`{}`:                                                       ``,
		`["a"]`:                                                    ``,
		`{"a":[1`:                                                  ``,
	} {
		start, end := Locate(object, "a")
		if got := object[start:end]; got != want {
			t.Errorf("in %s: got %s, want %s", object, got, want)
		}
	}
}
