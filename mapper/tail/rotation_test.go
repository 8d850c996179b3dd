package tail

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRenameRotation(t *testing.T) {
	for _, rotated := range []string{"app.log.1", "app.log-20240131"} {
		for _, compressed := range []bool{false, true} {
			t.Run(fmt.Sprint(rotated, " gzip ", compressed), func(t *testing.T) {
				variants(t, func(r *rig, meanwhile func()) {
					first, late, next := numbered(strings.Repeat("first", 20), 100), numbered("late", 10), numbered("next", 50)
					r.write("app.log", first)
					r.catchUp()
					r.rename("app.log", rotated)
					meanwhile()
					r.write(rotated, late)
					r.write("app.log", next)
					if meanwhile(); compressed {
						r.compress(rotated, meanwhile)
					}
					r.settle()
					r.stop()
					r.settle()
					r.want(first, late, next)
					if got := strings.Join(r.stored.lines, "\n") + "\n"; got != first+late+next {
						r.Error("the lines are out of order")
					}
					in := r.stored.inputs
					if in[0].ID != in[109].ID || in[0].ID == in[110].ID || in[0].Series != in[159].Series || !in[159].Written.After(in[0].Written) {
						r.Errorf("the inputs are %v, %v and %v", in[0], in[109], in[159])
					}
				})
			})
		}
	}
}

func TestCopyTruncate(t *testing.T) {
	for name, offset := range map[string]func(old string) int64{
		"appending writer":             func(string) int64 { return 0 },
		"writer that keeps its offset": func(old string) int64 { return int64(len(old)) },
	} {
		t.Run(name, func(t *testing.T) {
			variants(t, func(r *rig, meanwhile func()) {
				read, unread, refill := numbered("read", 10), numbered("unread", 5), numbered("refill", 100)
				r.write("app.log", read)
				r.catchUp()
				r.write("app.log", unread)
				r.write("app.log.1", read[:20])
				meanwhile()
				r.write("app.log.1", read[20:]+unread)
				meanwhile()
				r.check(os.Truncate("app.log", 0))
				r.writeAt("app.log", refill, offset(read+unread))
				meanwhile()
				r.compress("app.log.1", meanwhile)
				r.settle()
				r.want(read, unread, refill)
			})
		})
	}
}

func TestLinesReadBetweenCopyAndTruncation(t *testing.T) {
	variants(t, func(r *rig, meanwhile func()) {
		r.write("app.log", numbered("copied", 10))
		r.catchUp()
		r.copyAside()
		r.write("app.log", "between\n")
		r.catchUp()
		r.check(os.Truncate("app.log", 0))
		meanwhile()
		r.write("app.log", "after\n")
		r.settle()
		r.want(numbered("copied", 10), "between\nafter\n")
	})
}

func TestTruncationBetweenBlocks(t *testing.T) {
	r := newRig(t, true, "app.log")
	r.config.Format.BlockSize = 100
	r.write("app.log", numbered("old", 1000))
	r.check(r.resume())
	r.check(r.take(3))
	r.copyAside()
	r.check(os.Truncate("app.log", 0))
	r.write("app.log", numbered("refill", 1000))
	r.check(r.take(all)) // with no scan to warn it
	r.commit()
	r.want(numbered("old", 1000), numbered("refill", 1000))
}

func TestGenerationsThatWereNeverSeen(t *testing.T) {
	r := newRig(t, true, "app.log")
	r.write("app.log.9", "from before, and not asked for\n")
	r.write("app.log", "a\n")
	r.catchUp()
	r.stop()
	r.rename("app.log", "app.log.2")
	r.write("app.log.2", "b\n")
	r.write("app.log.1.gz", gzipped("c\n"))
	r.write("app.log", "d\n")
	r.settle()
	if want := []string{"a", "b", "c", "d"}; !slices.Equal(r.stored.lines, want) {
		t.Errorf("read %q, want %q", r.stored.lines, want)
	}
}

func TestReusedInode(t *testing.T) {
	variants(t, func(r *rig, meanwhile func()) {
		r.write("app.log", numbered("old", 10))
		r.catchUp()
		meanwhile()
		r.writeAt("app.log", numbered("new", 20), 0) // the one sure way to get the same inode
		r.settle()
		r.want(numbered("old", 10), numbered("new", 20))
	})
}

func TestSuccessorWithTheSameBanner(t *testing.T) {
	banner := numbered("banner", 600)
	for name, rotate := range map[string]func(*rig){
		"renamed":    func(r *rig) { r.rename("app.log", "app.log.1") },
		"truncated":  func(r *rig) { r.copyAside(); r.check(os.Truncate("app.log", 0)) },
		"compressed": func(r *rig) { r.rename("app.log", "app.log.1"); r.compress("app.log.1", func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			variants(t, func(r *rig, meanwhile func()) {
				r.write("app.log", banner)
				r.catchUp()
				r.write("app.log", "old\n")
				rotate(r)
				r.write("app.log", banner+"new\n")
				meanwhile()
				r.settle()
				r.want(banner, "old\n", banner, "new\n")
			})
		})
	}
}

func TestReplacedByALongerCopy(t *testing.T) {
	variants(t, func(r *rig, meanwhile func()) {
		r.write("app.log", "a\n")
		r.catchUp()
		r.write(".upload", "a\nb\n")
		r.rename(".upload", "app.log")
		meanwhile()
		r.settle()
		r.want("a\nb\n")
	})
}

func TestSymbolicLinks(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		r := newRig(t, true, "links/*.log")
		r.write("pod/0.log", "a\n")
		r.check(os.Mkdir("links", 0o755))
		r.check(os.Symlink("../pod/0.log", "links/app.log"))
		r.check(os.Symlink("../pod/0.log", "links/same.log"))
		if r.catchUp(); stopped {
			r.stop()
		}
		r.write("pod/0.log", "b\n")
		r.rename("pod/0.log", "pod/0.log.20240131-101500")
		r.write("pod/0.log", "c\n")
		if r.catchUp(); stopped {
			r.stop()
		}
		r.write("pod/0.log", "d\n")
		r.write("pod/1.log", "e\n")
		r.remove("links/same.log")
		r.remove("links/app.log")
		r.check(os.Symlink("../pod/1.log", "links/app.log"))
		r.settle()
		r.want("a\nb\nc\nd\ne\n")
	}
}

func TestPositionStaysBounded(t *testing.T) {
	r := newRig(t, true, "app.log*")
	r.write("app.log", "start\n")
	for i := range 200 {
		r.rename("app.log", "app.log.1")
		r.write("app.log", fmt.Sprintln("line", i))
		r.catchUp()
		r.clock = r.clock.Add(20 * time.Second)
	}
	r.want("start\n", numbered("line", 200))
	if entries, held := len(r.stored.position), len(r.source.held.open); entries > 10 || held > 5 {
		t.Errorf("%d entries and %d handles are left", entries, held)
	}
}
