package main

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"fmt"
	"math"
	"os"
	"strconv"
	"unicode/utf8"
)

// An answer stands for an output: equal answers are the same rows in the same order.
type answer struct {
	rows int
	md5  [md5.Size]byte
}

func (a answer) String() string { return fmt.Sprintf("%d rows, MD5 %x", a.rows, a.md5) }

// readAnswer digests a TSV file. Ours is escaped and the peers' is raw, so ours is unescaped first.
func readAnswer(path string, escaped bool) (answer, error) {
	f, err := os.Open(path)
	if err != nil {
		return answer{}, err
	}
	defer f.Close()
	var a answer
	hash, rows := md5.New(), bufio.NewScanner(f)
	rows.Buffer(make([]byte, 64<<10), math.MaxInt)
	for ; rows.Scan(); a.rows++ {
		row := rows.Bytes()
		if escaped {
			if row, err = unescape(row); err != nil {
				return answer{}, fmt.Errorf("row %d of the output: %w", a.rows+1, err)
			}
		}
		hash.Write(row)
		hash.Write(newline)
	}
	a.md5 = [md5.Size]byte(hash.Sum(nil))
	return a, rows.Err()
}

var newline = []byte{'\n'}

// unescape undoes Go-style backslash escapes, and leaves all other bytes alone.
func unescape(row []byte) ([]byte, error) {
	if bytes.IndexByte(row, '\\') < 0 {
		return row, nil
	}
	raw := make([]byte, 0, len(row))
	for rest := string(row); rest != ""; {
		if rest[0] != '\\' {
			raw, rest = append(raw, rest[0]), rest[1:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, 0)
		if err != nil {
			return nil, fmt.Errorf("bad escape at %.10q: %w", rest, err)
		}
		if multibyte {
			raw = utf8.AppendRune(raw, r)
		} else {
			raw = append(raw, byte(r))
		}
		rest = tail
	}
	return raw, nil
}
