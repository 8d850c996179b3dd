package agg

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// An Optional is a result that may be missing. It is one column, which holds
// the value or null.
type Optional[T any] struct {
	Value T
	Set   bool
}

func some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// EncodeMsgpack writes the value, or nil.
func (o Optional[T]) EncodeMsgpack(e *msgpack.Encoder) error {
	if !o.Set {
		return e.EncodeNil()
	}
	if d, ok := any(o.Value).(Decimal); ok { // spares an allocation
		return d.EncodeMsgpack(e)
	}
	return e.Encode(o.Value)
}

// DecodeMsgpack reads what EncodeMsgpack writes.
func (o *Optional[T]) DecodeMsgpack(d *msgpack.Decoder) error {
	if *o = (Optional[T]{}); peek(d) == msgpcode.Nil {
		return d.DecodeNil()
	}
	o.Set = true
	return d.Decode(&o.Value)
}

// peek returns the next code. A failure shows again when the value is read.
func peek(d *msgpack.Decoder) byte {
	c, _ := d.PeekCode()
	return c
}

var errCorrupt = errors.New("an aggregate's stored state is corrupt, or belongs to another aggregate")

const (
	// packedHeader is the most that msgpack adds to a packed state.
	packedHeader = 5
	// maxCount is more values than any job will see, and leaves room to add counts.
	maxCount = 1 << 62
)

// An unpacker reads a state that is packed into one msgpack binary value.
// After a failure it yields zeros.
type unpacker struct {
	data []byte
	err  error
}

// unpack allocates no faster than data arrives, whatever length is claimed.
func unpack(d *msgpack.Decoder) (u unpacker) {
	var n int
	for n, u.err = d.DecodeBytesLen(); u.err == nil && len(u.data) < n; {
		at, more := len(u.data), min(n-len(u.data), 1<<16)
		u.data = slices.Grow(u.data, more)[:at+more]
		u.err = d.ReadFull(u.data[at:])
	}
	return u
}

func (u *unpacker) require(ok bool) bool {
	if !ok && u.err == nil {
		u.err = errCorrupt
	}
	return u.err == nil
}

func (u *unpacker) more() bool { return u.err == nil && len(u.data) > 0 }

func (u *unpacker) take(n uint64) (b []byte) {
	if u.require(n <= uint64(len(u.data))) {
		b, u.data = u.data[:n], u.data[n:]
	}
	return b
}

func (u *unpacker) word() uint64 {
	if b := u.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (u *unpacker) varint(least, most uint64) uint64 {
	n, size := binary.Uvarint(u.data)
	if !u.require(size > 0 && least <= n && n <= most) {
		return 0
	}
	u.data = u.data[size:]
	return n
}

func (u *unpacker) end() error {
	u.require(len(u.data) == 0)
	return u.err
}

func appendWords(b []byte, words ...uint64) []byte {
	for _, word := range words {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}
