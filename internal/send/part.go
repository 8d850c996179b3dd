package send

import (
	"slices"

	"github.com/tallymill/tallymill/internal/wire"
)

// KeySize is the length of a part's key.
const KeySize = 16

// A Part is one of several texts that share a message, or else a count. A
// bundle is their msgpack values, one after the other.
type Part struct {
	Origin string `msgpack:"o,omitempty"`
	// Key, if set, makes a mapper drop the part if its shard has lately had that key.
	Key string `msgpack:"k,omitempty"`
	// Text is read as a small file would be.
	Text []byte `msgpack:"t,omitempty"`
	// Oversized, unless 0, is the length of a line of which Text is only the start.
	Oversized int64 `msgpack:"l,omitempty"`

	Counter Counter `msgpack:"c,omitempty"`
	Count   int64   `msgpack:"n,omitempty"`
}

// A Counter tells of input that never became a line. Its group is Framework.
type Counter string

// The counters that a part can add to.
const (
	DroppedMessages    Counter = "SYSLOG_DROPPED_MESSAGES"
	BrokenMessages     Counter = "SYSLOG_BROKEN_MESSAGES"
	RefusedMessages    Counter = "SYSLOG_REFUSED_MESSAGES"
	RefusedConnections Counter = "SYSLOG_REFUSED_CONNECTIONS"
)

// Known reports whether c is one of those counters.
func (c Counter) Known() bool {
	return slices.Contains([]Counter{DroppedMessages, BrokenMessages, RefusedMessages, RefusedConnections}, c)
}

// partOverhead is the most that a part takes besides its text and origin.
const partOverhead = 128

func bundle(parts []Part) []byte {
	size := 0
	for _, p := range parts {
		size += len(p.Text) + len(p.Origin) + partOverhead
	}
	data := make(wire.Buffer, 0, size)
	encoder := wire.NewEncoder(&data)
	for i := range parts {
		_ = wire.Write(encoder, &parts[i]) // a Buffer takes every write
	}
	return data
}

// FirstPart returns the part that data begins with, and how many bytes it takes.
func FirstPart(data []byte) (p Part, size int, err error) {
	value, err := wire.NewReader(data).Value()
	if err == nil {
		p, err = wire.Unmarshal[Part](value)
	}
	return p, len(value), err
}
