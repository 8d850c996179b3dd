package source

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Unpacked returns the path that a file had before it was compressed.
func Unpacked(path string) string {
	if IsArchive(path) {
		return strings.TrimSuffix(path, filepath.Ext(path))
	}
	return path
}

// rotation matches a number or a date, last in a name or before its extension.
var rotation = regexp.MustCompile(`(?:[._-](?:19|20)\d\d[._-]?\d\d[._-]?\d\d(?:[\dT:._-]*\d)?Z?|\.\d+)(\.[A-Za-z]\w*)?$`)

// Unrotated returns the path that path is a rotation name of, or else path.
func Unrotated(path string) string {
	dir, name := filepath.Split(Unpacked(path))
	if m := rotation.FindStringSubmatchIndex(name); m != nil && m[0] > 0 {
		if m[2] < 0 {
			return dir + name[:m[0]]
		}
		return dir + name[:m[0]] + name[m[2]:]
	}
	return dir + name
}

// RotationNumber returns the 2 of app.log.2.gz, or 0.
func RotationNumber(path string) uint64 {
	n, err := strconv.ParseUint(strings.TrimPrefix(filepath.Ext(Unpacked(path)), "."), 10, 16)
	if err != nil {
		return 0
	}
	return n
}

// inSeries puts the files of each series where its first one is, oldest first.
func inSeries(files []File) []File {
	var groups [][]File
	index := map[string]int{}
	for _, f := range files {
		series := Unrotated(f.Path)
		if i, ok := index[series]; ok && f.regular() {
			groups[i] = append(groups[i], f)
			continue
		}
		if f.regular() {
			index[series] = len(groups)
		}
		groups = append(groups, []File{f})
	}
	for series, i := range index {
		live := func(f File) int {
			if f.Path == series {
				return 1
			}
			return 0
		}
		// Files that were copied together differ in time by less than a second.
		slices.SortFunc(groups[i], func(a, b File) int {
			return cmp.Or(live(a)-live(b), cmp.Compare(a.Info.ModTime().Unix(), b.Info.ModTime().Unix()),
				cmp.Compare(RotationNumber(b.Path), RotationNumber(a.Path)), strings.Compare(a.Path, b.Path))
		})
	}
	return slices.Concat(groups...)
}
