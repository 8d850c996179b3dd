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
