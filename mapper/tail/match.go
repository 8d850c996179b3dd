package tail

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tallymill/tallymill/mapper/source"
)

// A text is a file's content, decompressed. After a failure, its answers mean
// nothing.
type text interface {
	starts() string
	// tail hashes the bytes before offset, if the text is that long.
	tail(offset int64) (hash uint64, ok bool)
	size() int64
	failure() error
}

func endOf(t text) mark {
	m := mark{Offset: t.size()}
	starts := t.starts() // it may have grown since
	m.Starts = starts[:min(len(starts), startSize*bits.Len64(uint64(m.Offset)))]
	m.Tail, _ = t.tail(m.Offset)
	return m
}

func (m mark) in(t text) bool {
	if !strings.HasPrefix(t.starts(), m.Starts) {
		return false
	}
	tail, ok := t.tail(m.Offset)
	return ok && tail == m.Tail
}

// A sighting is a file that exists now.
type sighting struct {
	text
	stamp
	inode   source.Inode
	path    string // without symbolic links
	family  string // source.Unrotated(path)
	name    string // that the inputs give it, if they do
	adrift  bool   // held open, but no longer to be found; path is its last
	moving  bool   // no longer at path by the end of the survey
	wanted  bool   // to be read, even if it continues nothing
	checked *entry // that it continued when it last had this stamp
	first   *mark  // of what it held before it was matched, if it is wanted and has changed

	verdict verdict
	entry   *entry // that it continues
}

type verdict int

const (
	undecided verdict = iota // not wanted, or not readable
	continues
	fallsShort // a copy that was taken before its original's last lines were read
	waits      // a copy whose original is still there
	isNew
)

// live reports whether the file has the name that is written to.
func (s *sighting) live() bool { return s.path == s.family && !s.adrift }

// olderFirst orders the files of a series.
func olderFirst(a, b *sighting) int {
	if a.live() != b.live() {
		if a.live() {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Written, b.Written), cmp.Compare(source.RotationNumber(b.path), source.RotationNumber(a.path)), strings.Compare(a.path, b.path))
}

// A matcher decides which entry each file continues.
type matcher struct {
	holder map[*entry]*sighting
	// Originals are what may be in the course of being copied, by family, or
	// compressed, by unpacked path.
	originals, packable map[string][]*sighting
	// Orphans are entries whose file is gone or truncated.
	orphans map[mark][]*entry
	offsets map[string]map[int64]bool // of orphans, by their starts
	cut     map[string][]*entry       // orphans that are not given up yet, by path
}

// match gives each sighting its verdict.
func match(entries []*entry, seen []*sighting) {
	m := matcher{
		holder: map[*entry]*sighting{}, originals: map[string][]*sighting{}, packable: map[string][]*sighting{},
		orphans: map[mark][]*entry{}, offsets: map[string]map[int64]bool{}, cut: map[string][]*entry{},
	}
	m.byInode(entries, seen)
	var rest []*sighting
	for _, s := range seen {
		if s.live() || s.adrift || s.moving {
			m.originals[s.family] = append(m.originals[s.family], s)
		}
		m.packable[source.Unpacked(s.path)] = append(m.packable[source.Unpacked(s.path)], s)
		if s.entry == nil {
			rest = append(rest, s)
		}
	}
	if rest == nil {
		return
	}
	m.listOrphans(entries)
	slices.SortFunc(rest, olderFirst)
	for _, rule := range []func(*sighting){
		func(s *sighting) { m.waitFor(s, func(o *sighting) bool { return o.entry != nil && !o.adrift }) },
		func(s *sighting) {
			m.adopt(s, func(e *entry) bool { return e.Home == s.family || source.Unrotated(e.Path) == s.family })
		},
		func(s *sighting) { m.adopt(s, func(e *entry) bool { return e.Place.Offset > 0 || m.holder[e] != nil }) },
		func(s *sighting) { m.waitFor(s, func(o *sighting) bool { return o.wanted || o.entry != nil }) },
		m.adoptShort,
		func(s *sighting) {
			if s.wanted && s.failure() == nil {
				s.verdict = isNew
			}
		},
	} {
		for _, s := range rest {
			if s.verdict == undecided {
				rule(s)
			}
		}
	}
}

// byInode finds the files that are still themselves. A device's number may
// change at a reboot, so the directory can stand in for it.
func (m *matcher) byInode(entries []*entry, seen []*sighting) {
	numbered := make(map[uint64][]*sighting, len(seen))
	for _, s := range seen {
		numbered[s.inode.Number] = append(numbered[s.inode.Number], s)
	}
	for _, same := range []func(*entry, *sighting) bool{
		func(e *entry, s *sighting) bool { return e.Inode == s.inode && e.Path == s.path },
		func(e *entry, s *sighting) bool { return filepath.Dir(e.Path) == filepath.Dir(s.path) },
		func(e *entry, s *sighting) bool { return e.Inode == s.inode },
	} {
		for _, e := range entries {
			for _, s := range numbered[e.Inode.Number] {
				if s.entry != nil || m.holder[e] != nil || !same(e, s) {
					continue
				}
				if s.checked == e || e.Whole == s.stamp || isStill(e, s) {
					m.give(e, s, continues)
				}
			}
		}
	}
}

// isStill tells e's own file from another that was given its inode.
func isStill(e *entry, s *sighting) bool {
	if e.Mark.Starts == "" { // with nothing to compare, it might be a copy of another
		return e.Path == s.path && (s.live() || s.Size == 0)
	}
	if e.Mark.in(s) {
		return true
	}
	// A file that cannot be read keeps its entry until it can.
	err := s.failure()
	return err != nil && !errors.Is(err, errChanged) && (e.Path == s.path || !errors.Is(err, source.ErrBadArchive))
}

func (m *matcher) give(e *entry, s *sighting, v verdict) {
	if old := m.holder[e]; old != nil {
		old.entry, old.verdict = nil, undecided
	}
	m.holder[e], s.entry, s.verdict = s, e, v
}

func (m *matcher) listOrphans(entries []*entry) {
	for _, e := range entries {
		at := e.Mark
		switch s := m.holder[e]; {
		case s == nil && e.Expires == 0:
			m.cut[e.Path] = append(m.cut[e.Path], e)
		case s != nil && s.adrift:
			at = endOf(s) // let go of it only for a file that has all of it
		case s != nil:
			continue
		}
		if m.offsets[at.Starts] == nil {
			m.offsets[at.Starts] = map[int64]bool{}
		}
		m.offsets[at.Starts][at.Offset] = true
		m.orphans[at] = append(m.orphans[at], e)
	}
}

// adopt gives s the suitable orphan that has read most of it.
func (m *matcher) adopt(s *sighting, suitable func(*entry) bool) {
	if len(m.orphans) == 0 {
		return
	}
	var best *entry
	var from mark
	for starts, n := s.starts(), startSize; n <= len(starts); n += startSize {
		// In rising order, so that an archive is unpacked once.
		for _, offset := range slices.Sorted(maps.Keys(m.offsets[starts[:n]])) {
			tail, ok := s.tail(offset)
			at := mark{starts[:n], offset, tail}
			if i := slices.IndexFunc(m.orphans[at], suitable); ok && i >= 0 && (best == nil || m.orphans[at][i].Place.Offset >= best.Place.Offset) {
				best, from = m.orphans[at][i], at
			}
		}
	}
	if best == nil {
		return
	}
	if s.tail(math.MaxInt64); s.failure() == nil { // an archive must be whole
		m.orphans[from] = slices.DeleteFunc(m.orphans[from], func(e *entry) bool { return e == best })
		m.give(best, s, continues)
	}
}

// adoptShort recognises a copy that ends before its original's position, as
// when lines were written and read between a copy and the truncation.
func (m *matcher) adoptShort(s *sighting) {
	if !s.wanted || s.live() {
		return
	}
	for _, e := range slices.Concat(m.cut[s.family], m.cut[source.Unpacked(s.path)]) {
		if m.holder[e] == nil && e.Path != s.path && s.starts() != "" && strings.HasPrefix(e.Mark.Starts, s.starts()) &&
			s.size() < e.Mark.Offset && s.failure() == nil {
			m.give(e, s, fallsShort)
			return
		}
	}
}

// waitFor holds s back if it is, so far, a copy of one of the given originals.
func (m *matcher) waitFor(s *sighting, original func(*sighting) bool) {
	if s.live() && len(m.packable[s.path]) == 1 || !s.wanted && len(m.orphans) == 0 {
		return
	}
	for _, o := range slices.Concat(m.originals[s.family], m.packable[source.Unpacked(s.path)]) {
		packing := source.Unpacked(s.path) == source.Unpacked(o.path) && s.path != o.path
		related := o.live() && s.path != o.path || (o.adrift || o.moving) && !s.adrift && !s.moving && !s.live() ||
			packing && (o.entry != nil || source.IsArchive(s.path))
		if related && o.verdict != waits && original(o) && copies(s, o, packing) {
			s.verdict = waits
			return
		}
	}
}

// copies reports whether all of s is the start of o, or might be.
func copies(s, o *sighting, packing bool) bool {
	starts, original := s.starts(), o.starts()
	if packing && (starts == original && o.size() >= edgeSize || errors.Is(s.failure(), source.ErrBadArchive)) {
		return true // without unpacking it again each time that it grows
	}
	if s.failure() != nil {
		return false
	}
	if strings.HasPrefix(original, starts) && endOf(s).in(o) {
		return true
	}
	// The original may have been truncated or removed while they were compared.
	return o.entry != nil && o.verdict == continues && !o.entry.Mark.in(o) || errors.Is(o.failure(), errChanged)
}
