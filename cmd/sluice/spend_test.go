package main

import "testing"

func TestAnAdjustmentIsWrittenLikeAnyAmount(t *testing.T) {
	for text, want := range map[string]signedDollars{"4.20": 4.2, "+4.20": 4.2, "-4.20": -4.2, "$31": 31, "-$0.60": -0.6} {
		var got signedDollars
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "x", "NaN", "-Inf", "--4", "4,20", "1e30"} {
		var got signedDollars
		if err := got.Set(text); err == nil {
			t.Errorf("%q was taken for %v", text, got)
		}
	}
}
