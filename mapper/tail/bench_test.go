package tail

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tallymill/tallymill/mapper/source"
)

func BenchmarkOneFile(b *testing.B) {
	r := newRig(b, false, "big")
	text := strings.Repeat(numbered(strings.Repeat("x", 100), 1000), 2000)
	r.write("big", text)
	list, err := source.NewList(r.config.Inputs, nil, r.config.Format)
	r.check(err)
	r.check(r.resume())
	for name, src := range map[string]source.Source{"list": list, "tail": r.source} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for err := src.Resume(r.ctx, nil); err == nil; {
					_, err = src.Next(r.ctx, &r.buffer)
				}
			}
		})
	}
}

func BenchmarkManyFiles(b *testing.B) {
	for _, n := range []int{300, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b, true, "*.log")
			for i := range n {
				r.write(fmt.Sprint("host", i, ".log"), numbered(fmt.Sprint(i), 10))
			}
			b.Run("read", func(b *testing.B) {
				for b.Loop() {
					r.stop()
					r.check(r.resume())
					r.check(r.take(all))
				}
			})
			b.Run("scan", func(b *testing.B) {
				for b.Loop() {
					r.scan()
				}
			})
		})
	}
}

func BenchmarkNoticeAWrite(b *testing.B) {
	r := newRig(b, true, "app.log")
	r.watch = true
	r.write("app.log", "")
	r.catchUp()
	for b.Loop() {
		for r.write("app.log", "line\n"); len(r.taken.lines) == 0; {
			r.source.Wait(r.ctx)
			r.check(r.take(all))
		}
		r.commit()
	}
}
