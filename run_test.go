package tallymill_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/reducer/agg"
)

func TestEmptyInput(t *testing.T) { wantRows(t, run(t, wordCount, ""), nil) }

func TestAFailedLineIsNamedByFileAndOffset(t *testing.T) {
	const good = 70_000 // lines, which fill more than a block
	path := testbed.File(t, "input.log", strings.Repeat("ok\r\n", good)+"bad\r\nok\r\n")
	type mapContext = tallymill.Context[int64]
	for cause, fail := range map[string]func(*mapContext) error{
		"no good":             func(*mapContext) error { return errors.New("no good") },
		"panic at ":           func(*mapContext) error { panic("oh") },
		"run_test.go:":        func(*mapContext) error { return fmt.Errorf("%c", strings.ToUpper("")[0]) },
		"a key with 2 fields": func(c *mapContext) error { c.EmitTuple(1, "a", "b"); return nil },
		"did not declare":     func(c *mapContext) error { c.Count(tallymill.Counter{}, 1); return nil },
		"group Lines":         func(c *mapContext) error { c.CountNamed("Lines", "read", 1); return nil },
	} {
		job := tallymill.Aggregate("fails", func(c *mapContext, line string) error {
			if c.Emit(line, 1); line == "bad" {
				return fail(c)
			}
			return nil
		}, agg.Sum[int64]{})
		wantError(t, failure(t, job, tallymill.Options{Inputs: []string{path}, Partitions: 1}), fmt.Sprintf("%s, offset %d: ", path, 4*good), cause)
	}
	tuples := tallymill.Aggregate("tuples", countWords, agg.Sum[int64]{}, tallymill.Keys("a", "b"))
	wantError(t, failure(t, tuples, reading("\nword")), "standard input, offset 1: ", "EmitTuple")
}

func TestBadOptions(t *testing.T) {
	stdin := strings.NewReader("")
	for want, options := range map[string]tallymill.Options{
		"nothing to read":     {},
		"needs a reader":      {Inputs: []string{"-"}},
		"workers, not -1":     {Reader: stdin, Workers: -1},
		"partitions, not 257": {Reader: stdin, Partitions: 257},
		"not -1 bytes":        {Reader: stdin, MaxLine: -1},
		`encoding "klingon"`:  {Reader: stdin, Encoding: "klingon"},
	} {
		wantError(t, failure(t, wordCount, options), want)
	}
}

func TestInputErrorsKeepTheirCause(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	if err := failure(t, wordCount, tallymill.Options{Inputs: []string{missing}}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	broken := io.MultiReader(strings.NewReader("a line\n"), iotest.ErrReader(io.ErrClosedPipe))
	if err := failure(t, wordCount, tallymill.Options{Reader: broken}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a broken reader gave %v", err)
	}
}

func TestAnOversizedLineIsCountedAndSampled(t *testing.T) {
	options := reading("12345\n123456\nok")
	options.MaxLine = 5
	result, err := tallymill.Run(testbed.Context(t), wordCount, options)
	testbed.Check(t, err)
	wantRows(t, result, map[string]int64{"12345": 1, "ok": 1})
	wantCounters(t, result.Counters, "Lines", map[string]int64{"read": 3, "mapped": 2, "oversized": 1, "failed": 0, "joined": 0, "filtered": 0, "unmatched": 0})
	if s := result.Counters.Samples; len(s) != 1 || s[0].Offset != 6 || s[0].Line != "12345" {
		t.Errorf("the samples are %+v", s)
	}
}

func TestKeptLinesStayValid(t *testing.T) {
	var (
		mu         sync.Mutex
		kept, want []string
	)
	for i := range 30_000 { // several blocks for each worker
		want = append(want, fmt.Sprintf("%099d", i))
	}
	run(t, tallymill.Aggregate("keeps", func(_ *tallymill.Context[int], line string) error {
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, line)
		return nil
	}, agg.Sum[int]{}), strings.Join(want, "\n"))
	if slices.Sort(kept); !slices.Equal(kept, want) {
		t.Error("lines changed after they were mapped")
	}
}

func TestRecordsLargerThanAMessage(t *testing.T) {
	huge := strings.Repeat("0123456789", 250_000)
	wantRows(t, run(t, wordCount, "a "+huge+" z\n|"+huge+"\n"+huge+"!"), map[string]int64{"a": 1, huge: 2, huge + "!": 1, "z": 1})
	longest := tallymill.Aggregate("longest", func(c *tallymill.Context[string], line string) error {
		c.Emit("", line)
		return nil
	}, agg.Max[string]{})
	wantRows(t, run(t, longest, "0\n"+huge), map[string]string{"": huge})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("again\n", 1000)), nil }

func TestCancellation(t *testing.T) {
	idle, writer := io.Pipe()
	defer writer.Close()
	for name, reader := range map[string]io.Reader{"busy": endless{}, "idle": idle} {
		for _, after := range []time.Duration{0, 100 * time.Millisecond} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(after, cancel)
			if result, err := tallymill.Run(ctx, wordCount, tallymill.Options{Reader: reader}); result != nil || !errors.Is(err, context.Canceled) {
				t.Errorf("%s input, cancelled after %v: got the error %v", name, after, err)
			}
		}
	}
}

func TestNothingIsLeftBehind(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	before := goroutines()

	_, err := tallymill.Run(t.Context(), wordCount, reading(strings.Repeat("x", 2<<20)))
	testbed.Check(t, err)
	wantError(t, failure(t, tallymill.Aggregate("fails", pairs[int], agg.Sum[int]{}), tallymill.Options{Reader: endless{}}), "offset")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := tallymill.Run(ctx, wordCount, tallymill.Options{Reader: endless{}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a run past its deadline gave %v", err)
	}

	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left the temporary files %v (%v)", left, err)
	}
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		var left []string
		for id, stack := range goroutines() {
			if before[id] == "" {
				left = append(left, stack)
			}
		}
		if left == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("left %d goroutines, such as\n%s", len(left), left[0])
		}
	}
}

// goroutines returns the stack of each goroutine, by its number.
func goroutines() map[string]string {
	dump, stacks := make([]byte, 4<<20), map[string]string{}
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		stacks[id] = stack
	}
	return stacks
}

func TestAMapErrorIsReturnedWhileInputIsIdle(t *testing.T) {
	idle, w := io.Pipe()
	defer w.Close()
	job := tallymill.Aggregate("failing", func(_ *tallymill.Context[int], line string) error {
		if line != "bad" {
			return nil
		}
		time.Sleep(50 * time.Millisecond) // the other worker starts to wait for input
		return io.ErrNoProgress
	}, agg.Sum[int]{})
	input := io.MultiReader(strings.NewReader("bad\n"+strings.Repeat("line\n", 60_000)), idle)
	if err := failure(t, job, tallymill.Options{Reader: input, Workers: 2}); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v, want the map's error", err)
	}
}
