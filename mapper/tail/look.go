package tail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tallymill/tallymill/mapper/source"
)

// inputs are absolute, so that the working directory no longer matters.
type inputs struct {
	all, globs []string
	set        map[string]bool
}

const wildcards = "*?[{"

func newInputs(given []string) (inputs, error) {
	in := inputs{set: map[string]bool{}}
	for _, input := range given {
		if input == source.Stdin {
			return in, errors.New("standard input has no position to keep; name files instead")
		}
		path, err := filepath.Abs(input)
		if err != nil {
			return in, source.PathError(input, err)
		}
		if _, err := os.Stat(path); err != nil && strings.ContainsAny(input, wildcards) {
			if !filepath.IsAbs(input) {
				dir, _ := os.Getwd() // it worked for Abs
				escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
				path = filepath.Join(escape.Replace(dir), input)
			}
			if !doublestar.ValidatePathPattern(path) {
				return in, fmt.Errorf("%s: %w", input, doublestar.ErrBadPattern)
			}
			in.globs = append(in.globs, path)
		}
		in.all, in.set[path] = append(in.all, path), true
	}
	return in, nil
}

// cover reports whether the inputs would name path if it existed.
func (in inputs) cover(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if in.set[path] || slices.ContainsFunc(in.globs, func(glob string) bool { return doublestar.PathMatchUnvalidated(glob, path) }) {
			return true
		}
	}
	return false
}

// A survey finds the files that the inputs name, those that the position
// knows, and their rotated relatives.
type survey struct {
	seen     []*sighting
	inodes   map[source.Inode]*sighting
	paths    map[string]*sighting
	dirs     map[string]*listing
	errs     []error
	vanished []string        // paths that were listed, and then gone
	obscured map[string]bool // paths that could not be looked at
}

type listing struct {
	real     string
	links    map[string]bool
	names    []string
	rotated  map[string][]string // paths, by the path that they are rotation names of
	numbered map[uint64]string   // paths, by inode; made when needed
}

func newSurvey(in inputs) *survey {
	v := &survey{inodes: map[source.Inode]*sighting{}, paths: map[string]*sighting{}, dirs: map[string]*listing{}, obscured: map[string]bool{}}
	var found []source.File
	found, v.errs = source.Find(in.all)
	for _, f := range found {
		if !f.Info.Mode().IsRegular() {
			v.errs = append(v.errs, source.PathError(f.Path, errors.New("only a regular file has a position to keep")))
			continue
		}
		dir, name := v.list(filepath.Dir(f.Path)), filepath.Base(f.Path)
		path := filepath.Join(dir.real, name)
		if dir.links[name] {
			path = resolve(path)
		}
		v.add(path, f.Info).name = f.Path
	}
	return v
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (v *survey) list(dir string) *listing {
	if l := v.dirs[dir]; l != nil {
		return l
	}
	l := &listing{real: resolve(dir), links: map[string]bool{}, rotated: map[string][]string{}}
	v.dirs[dir], v.dirs[l.real] = l, l
	entries, _ := os.ReadDir(dir) // Find reports it, if the inputs need the list
	for _, e := range entries {
		if e.Type()&fs.ModeSymlink != 0 {
			l.links[e.Name()] = true
		} else if e.Type().IsRegular() {
			l.names = append(l.names, e.Name())
			for _, home := range []string{source.Unrotated(e.Name()), source.Unpacked(e.Name())} {
				if home != e.Name() {
					home = filepath.Join(l.real, home)
					l.rotated[home] = append(l.rotated[home], filepath.Join(l.real, e.Name()))
				}
			}
		}
	}
	return l
}

func (v *survey) add(path string, info fs.FileInfo) *sighting {
	inode := source.InodeOf(info)
	s := v.inodes[inode]
	if s == nil {
		s = &sighting{stamp: stampOf(info), inode: inode, path: path, family: source.Unrotated(path)}
		v.seen, v.inodes[inode] = append(v.seen, s), s
	}
	return s
}

func (v *survey) visit(path string) *sighting {
	if s := v.paths[path]; s != nil {
		return s
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		v.obscured[path] = err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
		return nil
	}
	v.paths[path] = v.add(path, info)
	return v.paths[path]
}

// seek looks for a file where it was, and then under other names beside that.
func (v *survey) seek(path string, inode source.Inode) {
	if s := v.inodes[inode]; s != nil && s.path == path {
		return
	}
	if s := v.visit(path); s != nil && s.inode.Number == inode.Number || inode == (source.Inode{}) {
		return
	}
	l := v.list(filepath.Dir(path))
	if l.numbered == nil {
		l.numbered = map[uint64]string{}
		for _, name := range l.names {
			if info, err := os.Lstat(filepath.Join(l.real, name)); err == nil {
				l.numbered[source.InodeOf(info).Number] = filepath.Join(l.real, name)
			}
		}
	}
	if renamed, ok := l.numbered[inode.Number]; ok {
		v.visit(renamed)
	}
}

// relatives adds the files that have rotation names of home.
func (v *survey) relatives(home string) {
	l := v.list(filepath.Dir(home))
	for _, path := range l.rotated[home] {
		if v.visit(path) == nil {
			v.vanished = append(v.vanished, path)
		}
	}
	delete(l.rotated, home)
}
