package bus

import (
	"slices"

	"github.com/nats-io/nats.go"
)

// MoreHeader marks a message whose payload goes on in the next one.
const MoreHeader = "Tallymill-More"

// largestFrame is the most that one message carries, whatever the server allows.
const largestFrame = 512 << 10

// FrameSize returns the most that one message on nc carries.
func FrameSize(nc *nats.Conn) int {
	const headers = 1 << 10
	return int(min(max(nc.MaxPayload(), 2*headers)-headers, largestFrame))
}

// Frame puts parts, which must each be whole msgpack values, into messages of
// at most size bytes. Small parts share a message; a large one is cut up, for
// a [Joiner] to put together.
func Frame(subject string, parts [][]byte, size int) []*nats.Msg {
	var messages []*nats.Msg
	for len(parts) > 0 {
		n, total := 1, len(parts[0])
		for n < len(parts) && total+len(parts[n]) <= size/4 {
			n, total = n+1, total+len(parts[n])
		}
		data := parts[0]
		if n > 1 {
			data = slices.Concat(parts[:n]...)
		}
		parts = parts[n:]
		for ; len(data) > size; data = data[size:] {
			messages = append(messages, &nats.Msg{Subject: subject, Data: data[:size], Header: nats.Header{MoreHeader: {"1"}}})
		}
		messages = append(messages, &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}})
	}
	return messages
}

// A Joiner undoes the cuts that [Frame] made.
type Joiner struct {
	pieces [][]byte
}

// Join takes the next message, and returns a payload if that completes one.
func (j *Joiner) Join(header nats.Header, data []byte) (whole []byte, ok bool) {
	if header.Get(MoreHeader) != "" {
		j.pieces = append(j.pieces, data)
		return nil, false
	}
	if j.pieces != nil {
		data, j.pieces = slices.Concat(append(j.pieces, data)...), nil
	}
	return data, true
}
