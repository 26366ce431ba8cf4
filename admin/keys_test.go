package admin_test

import (
	"net/http"
	"reflect"
	"strings"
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

func TestAnUpdateChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.do(t, http.MethodPost, "/admin/v1/keys", `{"name":"a","tier":"pro","rate":2,"daily_budget":0.07,"models":["big"],"expires":"2999-06-30"}`)
	const shown = `[tier,rate,burst,daily_budget,monthly_budget,models,expires,expired]`
	for _, step := range [][2]string{
		{`{"monthly_budget":9}`, `["pro",2,2,0.07,9,["big"],"2999-06-30T23:59:59Z"]`},
		{`{"rate":null,"daily_budget":null,"models":["small"]}`, `["pro",9,["small"],"2999-06-30T23:59:59Z"]`},
		{`{"expires":"2020-01-01","tier":null,"name":"a"}`, `["standard",9,["small"],"2020-01-01T23:59:59Z",true]`},
		{`{"expires":null,"models":[]}`, `["standard",9]`},
	} {
		if _, answer := f.do(t, http.MethodPatch, "/admin/v1/keys/a", step[0]); gjson.Get(answer, shown).Raw != step[1] {
			t.Errorf("%s gave %s, want %s", step[0], answer, step[1])
		}
	}
}

func TestAMistakeInAKeyNamesItsField(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.do(t, http.MethodPost, "/admin/v1/keys", `{"name":"a"}`)
	_, before := f.do(t, http.MethodGet, "/admin/v1/keys", "")
	for _, c := range [][4]string{
		{"PATCH", "/a", `{}`, "no setting"},
		{"PATCH", "/a", `{"name":"b"}`, "name cannot"},
		{"PATCH", "/a", `{"Tier":"pro"}`, `"Tier" is not a setting`},
		{"PATCH", "/a", `{"hash":"00"}`, `"hash" is not a setting`},
		{"PATCH", "/a", `{"tier":"pro","team":"web"}`, "not a team"},
		{"PATCH", "/a", `{"daily_budget":0}`, "daily_budget of 0"},
		{"PATCH", "/a", `{"monthly_budget":-1}`, "monthly_budget"},
		{"PATCH", "/a", `{"monthly_budget":"lots"}`, "monthly_budget"},
		{"PATCH", "/a", `{"expires":"2027"}`, "expires"},
		{"PATCH", "/a", `{"expires":"2027-13-01"}`, "expires"},
		{"PATCH", "/b", `{"tier":"pro"}`, "no key named"},
		{"PATCH", "/shop", `{"tier":"pro"}`, "policy file: change it there"},
		{"POST", "", `{"name":"b","expires":"2020-01-01"}`, "expires is in the past"},
		{"POST", "/a/rotate", `{"overlap":"-1h"}`, "overlap"},
		{"POST", "/a/rotate", `{"overlap":"400d"}`, "overlap"},
		{"POST", "/shop/rotate", ``, "policy file"},
	} {
		if _, answer := f.do(t, c[0], "/admin/v1/keys"+c[1], c[2]); !strings.Contains(gjson.Get(answer, "error.message").Str, c[3]) {
			t.Errorf("%q gave %s", c, answer)
		}
	}
	if _, after := f.do(t, http.MethodGet, "/admin/v1/keys", ""); after != before {
		t.Errorf("a mistake was stored: %s", after)
	}
}
