package frame

import (
	"time"

	"github.com/tallymill/tallymill/mapper/lines"
)

const (
	// maxStep is how far apart two sampled dates can be and the lines between
	// them still be trusted not to go round the year.
	maxStep = 7 * 24 * time.Hour
	// staleWritten is how many seconds an input's stored time of writing may lag.
	staleWritten = 60 * 60
	// longSilence is how many seconds without writing move an input's date on.
	longSilence = 90 * 24 * 60 * 60
)

// date gives a block, and those chained to it, the time that their first date
// is near.
func (f *framer) date(block *lines.Block) {
	for ; block != nil && f.Clock != nil; block = block.More {
		block.Near = f.Clock.Start(block.Input.Written)
		known := f.inputs.items[block.Input.ID]
		if known != nil && known.Dated || block.Framed && len(block.Events) == 0 {
			continue
		}
		written := block.Input.Written.Unix()
		if known != nil && known.Near != 0 {
			block.Near = time.Unix(known.Near, 0)
			if silence := written - known.NearWritten; silence > longSilence {
				block.Near = time.Unix(known.Near+silence, 0)
			}
		}
		w := f.walk(block, true)
		if w.yearless && w.leaps {
			w = f.walk(block, false)
		}
		if w.dates > 0 {
			in := f.inputs.open(block.Input.ID)
			in.Near, in.NearWritten, in.Written, in.Dated = w.last.Unix(), written, max(in.Written, written), !w.yearless
			f.inputs.settle(block.Input.ID)
		}
	}
}

// A walk is what some of a block's dates show.
type walk struct {
	dates    int
	last     time.Time
	yearless bool // some had no year
	leaps    bool // some were far apart
}

// walk reads a block's dates. To sample, it passes over half of what is left
// after each.
func (f *framer) walk(block *lines.Block, sample bool) (w walk) {
	f.reader.Begin(block.Near)
	read := func(block *lines.Block, event string) bool {
		text, ok := f.TimeOf(block, event)
		if !ok {
			return false
		}
		nanos, ok := f.reader.Read(text)
		if ok {
			t := time.Unix(0, nanos)
			w = walk{w.dates + 1, t, w.yearless || f.reader.Yearless(), w.leaps || w.dates > 0 && t.Sub(w.last).Abs() > maxStep}
		}
		return ok
	}
	if block.Framed {
		one := *block
		for i := 0; i < len(block.Events); i++ {
			if one.Events = block.Events[i : i+1]; read(&one, block.Events[i].Text) && sample {
				i += (len(block.Events) - i - 1) / 2
			}
		}
		return w
	}
	scanner := block.Lines()
	for line, ok := scanner.Next(); ok; line, ok = scanner.Next() {
		if read(block, line) && sample && scanner.Len() > 8*len(line) {
			scanner.Skip(scanner.Len() / 2)
		}
	}
	return w
}
