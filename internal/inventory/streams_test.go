package inventory

import "testing"

func TestAStreamThatShrinksHasLostWhatExpiryDoesNotExplain(t *testing.T) {
	before := streamMark{FirstSeq: 11, LastSeq: 40, Msgs: 20}
	for name, c := range map[string]struct {
		now  streamMark
		want string
	}{
		"some are replaced":  {streamMark{FirstSeq: 11, LastSeq: 45, Msgs: 20}, ""},
		"the oldest expire":  {streamMark{FirstSeq: 16, LastSeq: 40, Msgs: 15}, ""},
		"all expire":         {streamMark{FirstSeq: 41, LastSeq: 40}, ""},
		"the end is cut off": {streamMark{FirstSeq: 13, LastSeq: 40, Msgs: 10}, "at least 8 records"},
	} {
		if got := (watched{}).describeLoss(before, c.now); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
