package openfiles

import "testing"

func TestSharesLeaveTheStoreItsFiles(t *testing.T) {
	for _, limit := range []int{64, 128, 256, 1024, 4096, 65536, 1 << 20} {
		for _, wanted := range []Wanted{{true, true, 1024}, {true, false, 0}, {false, true, 100_000}, {false, false, 1}} {
			s := Divide(limit, wanted)
			if left := limit - s.Admin - s.Callers - s.NATSClients - 2*s.Slots; left < ForStore {
				t.Errorf("of %d, %+v leaves %d", limit, s, left)
			}
			if s.Admin < 1 || s.Callers > 0 != wanted.Callers || s.NATSClients > 0 != wanted.NATSClients || s.Slots > 0 != (wanted.Slots > 0) {
				t.Errorf("of %d, %+v gets %+v", limit, wanted, s)
			}
		}
	}
	if s := Divide(65536, Wanted{true, true, 1024}); s.Slots != 1024 || s.Callers < 40_000 {
		t.Errorf("a usual limit gives %+v", s)
	}
}
