package source

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestASeriesComesOldestFirst(t *testing.T) {
	for _, tc := range []struct {
		names string
		apart time.Duration // the files are written in the order of their names
		want  string
	}{
		{"a.log a.log.1 a.log.10.gz a.log.2 b.log", time.Millisecond, "a.log.10.gz a.log.2 a.log.1 a.log b.log"},
		{"a.log a.log.1 a.log.2", time.Hour, "a.log.1 a.log.2 a.log"},
		{"a.log a.log.2016-12-19-18 a.log.2016-12-20-00", 0, "a.log.2016-12-19-18 a.log.2016-12-20-00 a.log"},
	} {
		dir, at := t.TempDir(), time.Unix(1e9, 0)
		for name := range strings.FieldsSeq(tc.names) {
			path := filepath.Join(dir, name)
			if at = at.Add(tc.apart); errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, at, at)) != nil {
				t.Fatal("cannot write " + path)
			}
		}
		files, _ := Find([]string{dir})
		var got []string
		for _, f := range inSeries(files) {
			got = append(got, filepath.Base(f.Path))
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}

func TestRotationNames(t *testing.T) {
	for _, name := range []string{
		"app.log", "app.log.1", "app.log.12.gz", "app.log.zst", "app.1.log", "app.log-20240131", "app.log-2024013112.gz",
		"app.log.2024-01-31", "app.log.20240131-101500", "app-2024-01-31T10-15-00.000.log.gz",
	} {
		if got := Unrotated("/logs.1/" + name); got != "/logs.1/app.log" {
			t.Errorf("%s is taken for a rotation name of %s", name, got)
		}
	}
	for _, name := range []string{"host-1.log", "app2.log", "app.log.bak", "2024-01-31.log", ".1"} {
		if got := Unrotated(name); got != name {
			t.Errorf("%s is taken for a rotation name of %s", name, got)
		}
	}
}
