package admin_test

import (
	"net/http"
	"reflect"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/pkg/policy"
)

func TestEverySettingOfAKeyIsStoredAndListedUnderItsName(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	const settings = `"name":"all","tier":"pro","names_users":true,"burst":5,"rate":2.5,"max_queued":7,"models":["big"]`
	_, created := f.do(t, http.MethodPost, "/admin/v1/keys", `{`+settings+`,"daily_budget":0.07}`)
	hash := policy.HashKey(gjson.Get(created, "key").Str)

	same := func(object gjson.Result, timeField, want string) {
		t.Helper()
		got, _ := object.Value().(map[string]any)
		if got[timeField] == nil {
			t.Errorf("%s has no %s", object, timeField)
		}
		delete(got, timeField)
		if !reflect.DeepEqual(got, gjson.Parse(want).Value()) {
			t.Errorf("got %s,\nwant %s", object, want)
		}
	}
	_, list := f.do(t, http.MethodGet, "/admin/v1/keys", "")
	same(gjson.Get(list, "keys.0"), "created_at", `{`+settings+`,"daily_budget":0.07,"source":"created","paused":false}`)
	record := must(must(f.Conn.JS.KeyValue(t.Context(), "SLUICE_CONTROL")).Get(t.Context(), "state"))
	same(gjson.GetBytes(record.Value(), "keys.0"), "created", `{`+settings+`,"daily_budget":70000000,"hash":"`+hash+`"}`)

	if _, answer := f.do(t, http.MethodPost, "/admin/v1/keys", `{"name":"b","hash":"00"}`); gjson.Get(answer, "key").Exists() {
		t.Errorf("a request may not carry a hash, but got %s", answer)
	}
}

func TestAKeysMoneyIsInDollars(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[admin.Key]()) {
		if field.Type == reflect.TypeFor[policy.Money]() {
			t.Errorf("the API would show %s in billionths of a dollar: give admin.Key a float64 of that name", field.Name)
		}
	}
}
