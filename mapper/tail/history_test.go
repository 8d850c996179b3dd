package tail

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestRandomHistories compares with a plain list of the lines written.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { randomHistory(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func randomHistory(t *testing.T, random *rand.Rand) {
	r := newRig(t, true, [][]string{{"a.log", "b.log"}, {"*.log*"}, {"."}}[random.IntN(3)]...)
	r.config.Format.BlockSize = 50 << random.IntN(8)
	type log struct {
		name, rest string // rest finishes a half-written line
		plain      []string
		hole       int64
	}
	logs := []*log{{name: "a.log"}, {name: "b.log"}}
	var written []string
	for _, l := range logs {
		r.write(l.name, "")
	}
	r.catchUp()
	commits := []outcome{r.snapshot()}
	mapper := func() {
		switch n := random.IntN(12); {
		case r.source == nil && n < 4, r.source != nil && n == 0:
			if random.IntN(3) == 0 {
				commits = commits[:1+random.IntN(len(commits))]
			}
			r.stored = commits[len(commits)-1]
			r.stored = r.snapshot()
			r.check(r.resume())
		case r.source == nil:
		case n == 1:
			r.stop()
		case n < 5:
			r.scan()
		case n < 9:
			r.check(r.take(random.IntN(20)))
		default:
			r.commit()
			commits = append(commits, r.snapshot())
		}
	}
	meanwhile := func() {
		for range random.IntN(4) {
			mapper()
		}
	}
	write := func(l *log, path, text string) {
		if r.writeAt(path, text, l.hole-1); text != "" {
			l.hole = 0
		}
	}
	for step := range 60 {
		l := logs[random.IntN(len(logs))]
		rotated := fmt.Sprint(l.name, ".", 100-step)
		switch n := random.IntN(10); {
		case n < 5:
			text := numbered(fmt.Sprint(step, strings.Repeat("x", random.IntN(200))), 1+random.IntN(40))
			cut := len(text) - random.IntN(2)*random.IntN(len(text))
			write(l, l.name, l.rest+text[:cut])
			l.rest, written = text[cut:], append(written, text)
		case n == 5:
			r.rename(l.name, rotated)
			meanwhile()
			write(l, rotated, l.rest)
			r.write(l.name, "")
			l.rest, l.hole, l.plain = "", 0, append(l.plain, rotated)
		case n == 6:
			write(l, l.name, l.rest)
			text := r.content(l.name)
			cut := random.IntN(len(text) + 1)
			for _, part := range []string{text[:cut], text[cut:]} {
				r.write(rotated, part)
				meanwhile()
			}
			r.check(os.Truncate(l.name, 0))
			l.rest, l.hole, l.plain = "", int64(random.IntN(2)*(len(text)+1)), append(l.plain, rotated)
		case n == 7 && len(l.plain) > 0:
			r.compress(l.plain[0], meanwhile)
			l.plain = l.plain[1:]
		case n == 8:
			r.clock = r.clock.Add(time.Duration(random.IntN(100)) * time.Second)
		}
		meanwhile()
	}
	for _, l := range logs {
		write(l, l.name, l.rest)
	}
	r.settle()
	r.want(written...)
}

// snapshot returns a copy of what is committed.
func (r *rig) snapshot() outcome {
	o := r.stored
	o.position, o.lines, o.inputs = maps.Clone(o.position), slices.Clip(o.lines), slices.Clip(o.inputs)
	return o
}

// TestRotationRacesWithScans lets a writer rotate as logrotate does, as fast as
// it can, while the real watcher looks on.
func TestRotationRacesWithScans(t *testing.T) {
	for _, input := range []string{"app.log", "app.log*"} {
		r := newRig(t, true, input)
		r.watch = true
		r.write("app.log", "")
		r.check(os.Chtimes("app.log", r.clock, r.clock))
		r.catchUp()
		var written []string
		writing, done := context.WithCancel(r.ctx)
		go func() {
			defer done()
			for n := range 40 {
				for i := range 5 {
					written = append(written, numbered(fmt.Sprint("line ", n, i), 100))
					r.write("app.log", written[len(written)-1])
				}
				for old := n; old > 0; old-- {
					r.rename(fmt.Sprint("app.log.", old, ".gz"), fmt.Sprint("app.log.", old+1, ".gz"))
				}
				if n%2 == 0 {
					r.rename("app.log", "app.log.1")
				} else {
					r.copyAside()
					r.check(os.Truncate("app.log", 0))
				}
				r.compress("app.log.1", func() {})
			}
		}()
		for writing.Err() == nil {
			r.source.Wait(writing)
			r.catchUp()
		}
		r.catchUp()
		r.wantLines(written...) // at this pace LostBytes may overstate
		r.stop()
	}
}
