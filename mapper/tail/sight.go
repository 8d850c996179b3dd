package tail

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/tallymill/tallymill/mapper/source"
)

func (s *sighting) markIfChanged() {
	switch {
	case !s.wanted || s.checked != nil:
	case source.IsArchive(s.path):
		s.first = &mark{Starts: s.starts()}
	default:
		s.first = new(endOf(s))
	}
}

// reshuffled returns the families in which a name has changed hands since the
// last look. That may have hidden a file from this one.
func (s *Source) reshuffled(v *survey) map[string]bool {
	families, names := map[string]bool{}, make(map[source.Inode]string, len(v.seen))
	for _, seen := range v.seen {
		if names[seen.inode] = seen.path; s.names[seen.inode] != seen.path {
			families[seen.family] = true
		}
		delete(s.names, seen.inode)
	}
	for _, path := range s.names {
		families[source.Unrotated(path)] = true
	}
	for _, path := range v.vanished {
		families[source.Unrotated(path)] = true
	}
	s.names = names
	return families
}

// survey finds every file that matters, and gives each its text.
func (s *Source) survey() *survey {
	v := newSurvey(s.inputs)
	for _, seen := range v.seen {
		v.paths[seen.path] = seen
	}
	for _, seen := range v.seen {
		v.relatives(seen.path)
	}
	for _, f := range s.files {
		v.seek(f.Path, f.Inode)
		v.relatives(f.Home)
		if f.Path != f.Home {
			v.relatives(f.Path)
		}
		if seen := v.inodes[f.Inode]; seen != nil && f.seen != nil && f.seen.stamp == seen.stamp && f.Path == seen.path && !f.suspect {
			seen.checked = &f.entry
		}
	}
	s.deletedBytes = 0
	for inode, h := range s.held.open {
		if v.seek(h.path, inode); v.inodes[inode] == nil {
			s.sightAdrift(v, h)
		}
	}
	archives := map[archiveKey]*packedText{}
	for _, seen := range v.seen {
		d := disk{s.held, seen.path, seen.inode}
		if !source.IsArchive(seen.path) {
			seen.moving = !seen.live() && d.sizeOr(-1) < 0 // its archive may have been seen too, under any name
			seen.text = &plainText{file: d, length: func() int64 { return d.sizeOr(seen.Size) }}
			continue
		}
		key := archiveKey{seen.inode, seen.stamp}
		t := s.archives[key]
		if t == nil || t.err != nil && !errors.Is(t.err, source.ErrBadArchive) {
			t = newPackedText(d)
		}
		t.disk, t.text, t.passed = d, nil, edges{}
		seen.text, archives[key] = t, t
	}
	s.archives = archives
	return v
}

type archiveKey struct {
	source.Inode
	stamp
}

// sightAdrift adds a file that only its handle leads to, until it is done with.
func (s *Source) sightAdrift(v *survey, h *handle) {
	info, err := h.Stat()
	if err != nil {
		return
	}
	deleted := info.Sys().(*syscall.Stat_t).Nlink == 0
	if f := s.byInode[source.InodeOf(info)]; f != nil && f.seen.adrift && f.seen.stamp == stampOf(info) &&
		f.drained && (f.backlog == 0 || f.spent) && f.committed() && s.finished(f) {
		f.movedAway = !deleted
		return
	}
	v.add(h.path, info).adrift = true
	if deleted {
		s.deletedBytes += info.Size()
	}
}

// lineages says which files are wanted, and what each would belong to if new.
func (s *Source) lineages(v *survey) map[*sighting]lineage {
	known := s.homes // from before a lost commit
	if s.homes = nil; known == nil {
		known = map[string]lineage{}
	}
	for _, f := range s.files {
		named := v.paths[f.Home]
		f.wanted = f.wanted || named != nil && named.name != "" || s.inputs.cover(f.Series)
		if old, ok := known[f.Home]; f.wanted && (!ok || f.Since < old.Since) {
			known[f.Home] = f.lineage
		}
	}
	newest := map[string]int64{}
	for _, seen := range v.seen {
		newest[seen.family] = max(newest[seen.family], seen.Written)
	}
	lineages := make(map[*sighting]lineage, len(v.seen))
	for _, seen := range v.seen {
		home, name := source.Unpacked(seen.path), source.Unpacked(seen.name)
		if _, ok := known[seen.family]; ok {
			home = seen.family
		} else if live := v.paths[seen.family]; live != nil {
			home, name = live.path, cmp.Or(live.name, live.path)
		}
		l, followed := known[home]
		seen.wanted = seen.name != "" || s.held.open[seen.inode] != nil || followed && seen.path != home && seen.Written > l.Since
		if !followed {
			l = lineage{cmp.Or(name, home), home, newest[seen.family]}
		}
		lineages[seen] = l
	}
	return lineages
}
