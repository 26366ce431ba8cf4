package memory

import (
	"testing"
	"testing/synctest"
)

func TestOnlyTheOldestClaimExceedsAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const megabyte = 1 << 20
		pool := NewPool(2 * megabyte)
		oldest, second, small := pool.Claim(), pool.Claim(), pool.Claim()
		grow := func(c *Claim, bytes int) {
			if err := c.Grow(t.Context(), bytes); err != nil {
				t.Error(err)
			}
		}
		grow(oldest, megabyte)
		grow(second, megabyte)
		grown := make(chan struct{}, 1)
		go func() {
			grow(second, 5*megabyte)
			grown <- struct{}{}
		}()
		grow(small, freeBytes)
		grow(oldest, 10*megabyte)
		synctest.Wait()
		if len(grown) > 0 {
			t.Error("a later claim grew in a full pool")
		}
		oldest.Release()
		<-grown
		second.Release()
		small.Release()
		if pool.left != 2*megabyte {
			t.Errorf("the unused pool has %d bytes", pool.left)
		}
	})
}
