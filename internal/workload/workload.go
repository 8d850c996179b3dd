// Package workload generates the benchmark's inputs, and the log of the
// generate command.
//
// The same kind, size and seed give the same bytes in every release, and a
// smaller size gives a prefix of a larger one. In the three logs, one timestamp
// in twenty is late, by up to 3 s.
package workload

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// A Kind names a sort of input.
type Kind string

// The kinds of input.
const (
	Words  Kind = "words"  // 5 to 20 words a line, Zipf over 500,000
	Keys   Kind = "keys"   // the same shape, with about 10M distinct ids in 500 MB
	Access Kind = "access" // an nginx combined log
	JSON   Kind = "json"   // JSON lines of 12 fields
	SSHD   Kind = "sshd"   // a syslog auth log, a quarter of it failed passwords
	Watch  Kind = "watch"  // 1,000 of the words in Words of the same seed, whatever the size
)

// A generator appends one line, without its newline, to b.
type generator func(b []byte) []byte

var generators = map[Kind]func(*rng) generator{
	Words: words, Keys: keys, Access: access, JSON: jsonLog, SSHD: sshd,
}

// Write writes size bytes of a kind to w, rounded up to a whole line.
func Write(w io.Writer, kind Kind, size int64, seed uint64) error {
	r := rng(seed)
	if kind == Watch {
		_, err := io.WriteString(w, strings.Join(watchList(&r), "\n")+"\n")
		return err
	}
	newGenerator, ok := generators[kind]
	if !ok {
		return fmt.Errorf("no input of kind %q; use words, keys, access, json, sshd or watch", kind)
	}
	next, out := newGenerator(&r), bufio.NewWriterSize(w, 1<<20)
	var line []byte
	for n := int64(0); n < size; n += int64(len(line)) {
		line = append(next(line[:0]), '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
