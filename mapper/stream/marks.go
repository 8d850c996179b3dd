package stream

import (
	"strings"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/send"
	"github.com/tallymill/tallymill/internal/wire"
)

// MaxSenders is how many senders a shard remembers: those that wrote last. A
// sender that is forgotten between messages loses nothing by it. One that is
// forgotten while it waits for an acknowledgement may lose or double those messages.
const MaxSenders = 4096

const markEntry = "sender."

// A mark is the last message that was taken from a sender.
type mark struct {
	Number uint64 `msgpack:"n"`
	Seq    uint64 `msgpack:"s"`
}

// marks admits each sender's messages once each, and in order.
type marks struct {
	lanes   map[string]mark
	changed map[string]bool
}

func decodeMarks(position journal.Position) (m marks, err error) {
	m = marks{map[string]mark{}, map[string]bool{}}
	for key, entry := range position {
		if lane, ok := strings.CutPrefix(key, markEntry); ok && err == nil {
			m.lanes[lane], err = wire.Unmarshal[mark](entry)
		}
	}
	return m, err
}

// expects reports whether a message is its sender's next. An earlier one is a
// retry. A later one was stored after one that was refused, and will come again.
func (m marks) expects(l send.Label) bool {
	return l.Number == max(m.lanes[l.Lane].Number, l.Settled)+1
}

func (m marks) raise(l send.Label, seq uint64) {
	if l.Lane == "" {
		return
	}
	m.lanes[l.Lane], m.changed[l.Lane] = mark{l.Number, seq}, true
	if len(m.lanes) > MaxSenders {
		oldest := l.Lane
		for lane, mark := range m.lanes {
			if mark.Seq < seq {
				oldest, seq = lane, mark.Seq
			}
		}
		delete(m.lanes, oldest)
		m.changed[oldest] = true
	}
}

func (m marks) changes() journal.Position {
	changes := journal.Position{}
	for lane := range m.changed {
		changes[markEntry+lane] = nil
		if mark, ok := m.lanes[lane]; ok {
			changes[markEntry+lane] = wire.Marshal(mark)
		}
	}
	clear(m.changed)
	return changes
}
