package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/output"
)

// A screen draws a table over the one before.
type screen struct {
	ctx     context.Context
	columns []string
}

// onScreen is the table that the terminal shows, which the log must not write into.
var onScreen struct {
	sync.Mutex
	table []byte
}

const redrawEvery = 100 * time.Millisecond

func newScreen(ctx context.Context, columns []string) *screen {
	return &screen{ctx: ctx, columns: columns}
}

// rows returns how many rows fit.
func (*screen) rows() int {
	_, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || height == 0 {
		height = 24
	}
	// The header, the count of other rows, the cursor, and a line above: tmux adds
	// a screen that is cleared from its top to its history.
	return max(height-4, 1)
}

// draw shows the rows that write gives, says how many others there are, and then rests.
func (s *screen) draw(others int, write func(output.Writer) error) error {
	began := time.Now()
	var table bytes.Buffer
	w := &clipped{Writer: output.New(&table, "table", s.columns), room: s.rows()}
	if err := write(w); err != nil {
		return err
	}
	if others += max(-w.room, 0); others > 0 {
		fmt.Fprintf(&table, "and %d more\n", others)
	}
	onScreen.Lock()
	err := replaceTable(table.Bytes())
	onScreen.Unlock()
	bus.Sleep(s.ctx, max(redrawEvery, 4*time.Since(began)))
	return err
}

// erase takes the table off the screen.
func (*screen) erase() {
	onScreen.Lock()
	defer onScreen.Unlock()
	_ = replaceTable(nil) // the next write fails too
}

// replaceTable needs onScreen to be locked.
func replaceTable(table []byte) error {
	if bytes.Equal(table, onScreen.table) {
		return nil
	}
	eraser := ""
	if onScreen.table != nil {
		eraser = fmt.Sprintf("\r\x1b[%dA\x1b[J", bytes.Count(onScreen.table, []byte{'\n'}))
	}
	onScreen.table = table
	// Lines must not wrap, or there would be more to take back than were counted.
	_, err := fmt.Fprintf(os.Stdout, "%s\x1b[?7l%s\x1b[?7h", eraser, table)
	return err
}

// aboveTable writes to standard error, and moves any table below that.
func aboveTable(message string) error {
	if isTerminal(os.Stderr) && isTerminal(os.Stdout) {
		onScreen.Lock()
		defer onScreen.Unlock()
		defer replaceTable(onScreen.table) //nolint:errcheck // the next draw reports it
		_ = replaceTable(nil)
	}
	_, err := os.Stderr.WriteString(message)
	return err
}

// clipped passes on as many rows as it has room for, and counts the rest.
type clipped struct {
	output.Writer
	room int
}

func (c *clipped) Row(cells []output.Cell) error {
	if c.room--; c.room < 0 {
		return nil
	}
	return c.Writer.Row(cells)
}
