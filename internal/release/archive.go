package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// stamp is the time of every file, so that the same source gives the same bytes.
var stamp = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	content []byte
	mode    int64
}

// A tree is files by their paths.
type tree map[string]file

func (t tree) under(dir string) tree {
	moved := tree{}
	for name, f := range t {
		moved[dir+"/"+name] = f
	}
	return moved
}

// archive returns a .tar.gz of the files and their folders, all owned by root.
func (t tree) archive() ([]byte, error) {
	entries := maps.Clone(t)
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			entries[dir+"/"] = file{mode: 0o755}
		}
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		f := entries[name]
		header := tar.Header{Name: name, Mode: f.mode, Size: int64(len(f.content)), ModTime: stamp, Format: tar.FormatGNU}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return packed.Bytes(), err
}

const control = `Package: tallymill
Version: %s
Architecture: %s
Maintainer: The Tallymill project
Installed-Size: %d
Section: utils
Priority: optional
Recommends: ca-certificates
Description: streaming MapReduce over NATS
 Turns lines of logs into keyed aggregates and named counters, which stay
 exact through crashes and can be watched live.
`

// debianPackage returns a package as deb(5) describes it. It starts nothing,
// and so needs no scripts.
func debianPackage(version, arch string, program []byte, companions tree) ([]byte, error) {
	files := companions.under("usr/share/doc/tallymill")
	files["usr/bin/tallymill"] = file{program, 0o755}
	files["usr/lib/systemd/system/tallymill@.service"] = companions["deploy/systemd/tallymill@.service"]
	size := 0
	for _, f := range files {
		size += len(f.content)/1024 + 1
	}
	// A tilde sorts a candidate before its release, and a hyphen would begin a revision.
	description := fmt.Appendf(nil, control, strings.ReplaceAll(version[1:], "-", "~"), arch, size)
	head, headErr := tree{"control": {description, 0o644}}.archive()
	data, dataErr := files.archive()
	deb := appendMember([]byte("!<arch>\n"), "debian-binary", []byte("2.0\n"))
	return appendMember(appendMember(deb, "control.tar.gz", head), "data.tar.gz", data), errors.Join(headErr, dataErr)
}

// appendMember adds to an ar archive, whose members start at even offsets.
func appendMember(ar []byte, name string, content []byte) []byte {
	ar = fmt.Appendf(ar, "%-16s%-12d%-6d%-6d%-8o%-10d`\n%s", name, stamp.Unix(), 0, 0, 0o100644, len(content), content)
	if len(ar)%2 == 1 {
		ar = append(ar, '\n')
	}
	return ar
}
