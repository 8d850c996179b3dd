package metrics

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLabelNames(t *testing.T) {
	got := labelNames([]string{"status", "userAgent", "a.b", "a_b", "job", "__name__", "1st", "地", "column"})
	want := []string{"status", "useragent", "a_b", "key_a_b", "key_job", "name", "key_1st", "key_", "key_column"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScrapesTakeLittleOfAReadersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = time.Second
		var busy time.Duration
		c := cache[int]{costly: true, ask: func() (int, error) {
			time.Sleep(cost)
			busy += cost
			return 1, nil
		}}
		began := time.Now()
		for range 1000 {
			if _, known := c.get(); !known {
				t.Fatal("no answer")
			}
			time.Sleep(100 * time.Millisecond)
		}
		if all := time.Since(began); busy < 2*cost || busy > cost+all/20 {
			t.Errorf("busy for %v of %v", busy, all)
		}
	})
}

func TestScrapeDoesNotWaitForAStuckReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outcomes := make(chan error, 1)
		c := cache[int]{ask: func() (int, error) { return 1, <-outcomes }}
		outcomes <- nil
		c.get()
		time.Sleep(time.Minute)
		began := time.Now()
		if _, known := c.get(); !known || time.Since(began) != scrapeWait {
			t.Errorf("after %v, the last answer is known: %v", time.Since(began), known)
		}
		outcomes <- errors.New("no reader")
		if _, known := c.get(); known {
			t.Error("an answer outlives a failure")
		}
	})
}
