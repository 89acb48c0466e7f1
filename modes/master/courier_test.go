package master

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type counted struct{ atomic.Int32 }

func (c *counted) Push() { c.Add(1) }

func TestTheCourierSetsOffEveryOutbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c courier
		var pushes counted
		for round := range int32(2) {
			for range 1000 {
				c.soon(&pushes)
			}
			if synctest.Wait(); pushes.Load() != 1000*(round+1) {
				t.Fatalf("%d were pushed after round %d", pushes.Load(), round)
			}
		}
	})
}

func TestWhatIsLazyWaitsForALullButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c courier
		var first, stream, last counted
		c.later(&first)
		for began := time.Now(); time.Since(began) < longestLaze; time.Sleep(lull / 2) {
			if c.later(&stream); first.Load() != 0 {
				t.Fatalf("it went after %v, while more kept coming", time.Since(began))
			}
		}
		if synctest.Wait(); first.Load() != 1 {
			t.Fatal("it was still waiting after the longest time")
		}
		c.later(&last)
		time.Sleep(lull)
		if synctest.Wait(); last.Load() != 1 {
			t.Fatal("it did not go in a lull")
		}
	})
}
