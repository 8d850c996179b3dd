package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestArchives(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".gz", ".bz2", ".zst"} {
		t.Run(suffix, func(t *testing.T) {
			s, packed := newSandbox(t), read(t, "testdata/archives/words"+suffix)
			s.write("good/a"+suffix, packed)
			s.write("good/joined"+strings.ToUpper(suffix), packed+packed)
			if got, want := s.run("wordcount", "run", "good").stdout.String(), "one\t3\ntwo\t6\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			for name, content := range map[string]string{
				"half": packed[:len(packed)/2], "short": packed[:len(packed)-1], "empty": "", "plain": "one two\n", "trailed": packed + "one two\n",
			} {
				s.write("bad/"+name+suffix, content)
				p := s.command("wordcount", "run", "good", "bad/"+name+suffix, "--out", "out", "--counters", "c.tsv").start().exits(1)
				checkContains(t, p.stderr.String(), "bad/"+name+suffix+": the archive is cut short, damaged")
				checkHolds(t, s.dir, "bad", "good")
			}
		})
	}
}

func TestUnreadableFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("logs/a.log", "a\n")
	s.write("logs/b.log", "b\n")
	check(t, os.Chmod(s.path("logs/b.log"), 0))
	p := s.command("wordcount", "run", "logs", "--out", "out")
	if os.Geteuid() == 0 { // root reads anything
		const nobody = 65534
		p.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		for _, dir := range []string{bin, filepath.Dir(s.dir), s.dir, s.tmp} {
			check(t, os.Chown(dir, nobody, nobody))
		}
	}
	checkContains(t, p.start().exits(1).stderr.String(), "logs/b.log: permission denied")
	checkHolds(t, s.dir, "logs")
}

// manyWords returns input of several blocks, and the rows that it should give.
func manyWords() (input, rows string) {
	var text strings.Builder
	counts := map[string]int{}
	for i := range 300_000 {
		word := "word" + strconv.Itoa(i%70_001)
		counts[word]++
		fmt.Fprintf(&text, "%s\r\n", word)
	}
	return text.String(), sortedRows(counts)
}

func TestWorkersAndPartitionsChangeNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	input, want := manyWords()
	s.write("in.txt", input)
	for _, flags := range []string{"", "--workers 1 --partitions 1", "--workers 7 --partitions 256"} {
		if s.run("wordcount", strings.Fields("run in.txt "+flags)...).stdout.String() != want {
			t.Errorf("wrong rows with the flags %q", flags)
		}
	}
}

func TestKeyLargerThanAMessage(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		size  int
		flags string
	}{{16 << 20, ""}, {16<<20 + 1, "--max-line 17MiB"}} {
		s, key := newSandbox(t), strings.Repeat("k", tc.size)
		s.write("in.txt", "a\n"+key+"\nz\n"+key)
		got := s.run("wordcount", strings.Fields("run in.txt "+tc.flags)...).stdout.String()
		if got != "a\t1\n"+key+"\t2\nz\t1\n" {
			t.Errorf("a key of %d bytes gave %d bytes of wrong rows: %.40q", tc.size, len(got), got)
		}
	}
}

func TestOversizedLineIsNeverHeldWhole(t *testing.T) {
	t.Parallel()
	mebibyte := strings.Repeat("x", 1<<20)
	for _, size := range []int{16, 256} {
		s := newSandbox(t)
		p := s.command("wordcount", "run")
		stdin, err := p.StdinPipe()
		check(t, err)
		send := func(text string) {
			_, err := io.WriteString(stdin, text)
			check(t, err)
		}
		p.start()
		send("a\n")
		for range size {
			send(mebibyte)
		}
		// The peak in rusage will not do: Linux starts a child's at its parent's.
		kib, err := strconv.Atoi(strings.TrimSpace(s.run("ps", "-o", "rss=", "-p", strconv.Itoa(p.Process.Pid)).stdout.String()))
		check(t, err)
		if kib > 200<<10 {
			t.Errorf("%d MiB into a line, the process holds %d MiB", size, kib>>10)
		}
		send("x\na\n")
		check(t, stdin.Close())
		if got := p.exits(0).stdout.String(); got != "a\t2\n" {
			t.Errorf("got the rows %.40q, want only a", got)
		}
		checkContains(t, p.stderr.String(), "\toversized=1\n")
		checkContains(t, p.stderr.String(), fmt.Sprintf("standard input, offset 2: the line is %d bytes long", size<<20+1))
	}
}
