package human_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/human"
)

func TestTextIsCutBetweenCharacters(t *testing.T) {
	const hash = "~abcdefghijklmnopqrstuvwxyz"
	for _, c := range []struct{ got, want string }{
		{human.Truncate("ที่นี่ที่นั่น", 3), "ที่นี่…"},
		{human.Truncate("हिंदी में", 2), "हिं…"},
		{human.Truncate("🇹🇭🇯🇵🇩🇪", 2), "🇹🇭…"},
		{human.Truncate("e\u0301e\u0301", 2), "e\u0301e\u0301"},
		{human.Name("customer-of-the-shop-0017", 12), "custome…0017"},
		{human.Name(strings.Repeat("ที่", 20), 6), "ที่ที่ที่…ที่ที่"},
		{human.Name(strings.Repeat("ที่", 10)+"ที?"+hash, 64), strings.Repeat("ที่", 10) + "…" + hash},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
