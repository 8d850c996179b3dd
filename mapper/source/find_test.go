package source_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tallymill/tallymill/internal/server"
	"github.com/tallymill/tallymill/internal/testbed"
	"github.com/tallymill/tallymill/mapper/source"
)

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	for path := range strings.FieldsSeq("in/a.log in/b.txt in/_SUCCESS in/.h.log in/sub/c.log in/_tmp/d.log in/_tmp/.e.log odd[1].log _top/f.log loop/g.log links/real/h.log") {
		testbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testbed.Check(t, os.WriteFile(path, nil, 0o600))
	}
	testbed.Check(t, errors.Join(os.Mkdir("empty", 0o700), os.Symlink(".", "loop/again"), os.Symlink("in/a.log", "link"),
		os.Symlink("../in/sub", "links/sub"), syscall.Mkfifo("in/fifo", 0o600)))

	for _, tc := range []struct{ name, inputs, want, missing string }{
		{"files keep their order", "in/b.txt - in/a.log", "in/b.txt - in/a.log", ""},
		{"a directory is read to any depth", "in", "in/a.log in/b.txt in/sub/c.log", ""},
		{"an empty directory", "empty", "", ""},
		{"hidden names that are named", "in/_SUCCESS _top", "in/_SUCCESS _top/f.log", ""},
		{"a pipe that is named", "in/fifo", "in/fifo", ""},
		{"a star", "in/*.log", "in/a.log", ""},
		{"a star that matches a directory", "in/*", "in/a.log in/b.txt in/sub/c.log", ""},
		{"two stars", "in/**/*.log", "in/a.log in/sub/c.log", ""},
		{"two stars alone", "in/**", "in/a.log in/b.txt in/sub/c.log", ""},
		{"a dot before the pattern", "./in/*.log", "in/a.log", ""},
		{"alternatives", "in/{a.log,b.txt}", "in/a.log in/b.txt", ""},
		{"a pattern that spells out a hidden name", "in/.*.log in/_*/*.log", "in/.h.log in/_tmp/d.log", ""},
		{"a pattern below a hidden directory", "_top/*", "_top/f.log", ""},
		{"a name that looks like a pattern", "odd[1].log", "odd[1].log", ""},
		{"each file once", "in/a.log link in/*.log in/a.log", "in/a.log", ""},
		{"a link to a directory", "links", "links/real/h.log links/sub/c.log", ""},
		{"two stars through a link", "links/**/*.log", "links/real/h.log links/sub/c.log", ""},
		{"a loop of links", "loop", "loop/g.log", ""},
		{"every missing input", "gone in/a.log in/*.gz gone/*", "in/a.log", "gone in/*.gz gone/*"},
		{"a pattern that matches only hidden names", "in/*SUCCESS", "", "in/*SUCCESS"},
		{"a pattern that matches only a pipe", "in/f*", "", "in/f*"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			files, errs := source.Find(strings.Fields(tc.inputs))
			var paths []string
			for _, f := range files {
				paths = append(paths, f.Path)
			}
			if got := strings.Join(paths, " "); got != tc.want {
				t.Errorf("found %q, want %q", got, tc.want)
			}
			if !slices.EqualFunc(errs, strings.Fields(tc.missing), func(err error, input string) bool {
				return errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(err.Error(), input+": ")
			}) {
				t.Errorf("got the errors %v, want %q to be missing", errs, tc.missing)
			}
		})
	}
	if _, errs := source.Find([]string{"loop/**/*.log"}); !errors.Is(errors.Join(errs...), syscall.ELOOP) {
		t.Errorf("two stars in a loop of links gave the errors %v", errs)
	}
}

func TestFindKeepsOutOfADataFolder(t *testing.T) {
	t.Chdir(filepath.Dir(testbed.File(t, "a.log", "")))
	srv, err := server.Start(server.Config{Data: "state"})
	testbed.Check(t, err)
	testbed.Check(t, errors.Join(srv.Close(), os.MkdirAll("state/deep", 0o700), os.WriteFile("state/deep/1.blk", nil, 0o600)))
	for _, input := range []string{".", "*", "**", "**/*.*"} {
		if files, errs := source.Find([]string{input}); len(files) != 1 || files[0].Path != "a.log" || errs != nil {
			t.Errorf("%s gives %v, %v", input, files, errs)
		}
	}
	for _, input := range []string{"state", "state/deep/1.blk"} {
		if files, errs := source.Find([]string{input}); files != nil || len(errs) != 1 || !strings.Contains(errs[0].Error(), "data folder") {
			t.Errorf("%s gives %v, %v", input, files, errs)
		}
	}
}
