// Command showpolicy prints what a policy file means: each value that a Go program can reach, defaults included.
// The tests build it against each version's pkg/policy.
package main

import (
	"fmt"
	"log"
	"os"
	"reflect"
	"time"

	"github.com/sluice/sluice/pkg/policy"
)

func main() {
	p, err := policy.Load(os.Args[1], policy.Options{})
	if err != nil {
		log.Fatal(err)
	}
	show("Policy", reflect.ValueOf(p))
}

// show goes by Go's field names, which are promised, and not by JSON tags, which are not.
func show(path string, value reflect.Value) {
	if zone, ok := value.Interface().(*time.Location); ok {
		fmt.Println(path, "is", zone)
		return
	}
	if apis, ok := value.Interface().([]policy.API); ok { // a provider may gain APIs
		for _, api := range apis {
			fmt.Println(path, "include", api)
		}
		return
	}
	value = reflect.Indirect(value)
	switch value.Kind() {
	case reflect.Invalid:
		fmt.Println(path, "is nil")
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(value.Type()) {
			if field.IsExported() && !field.Anonymous {
				show(path+"."+field.Name, value.FieldByIndex(field.Index))
			}
		}
	case reflect.Map, reflect.Slice:
		fmt.Println(path, "has length", value.Len())
		for key, item := range value.Seq2() {
			show(fmt.Sprintf("%s[%v]", path, key), item)
		}
	default:
		fmt.Printf("%s is %#v\n", path, value)
	}
}
