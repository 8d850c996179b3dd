package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/output"
)

// A screen draws a table over the one before.
type screen struct {
	ctx     context.Context
	columns []string
	drawn   []byte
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
	return max(height-3, 1) // the header, the count of other rows, and the cursor
}

// draw shows the rows that write gives, and then rests.
func (s *screen) draw(write func(output.Writer) error) error {
	began := time.Now()
	var table bytes.Buffer
	w := &clipped{Writer: output.New(&table, "table", s.columns), room: s.rows()}
	if err := write(w); err != nil {
		return err
	}
	if w.room < 0 {
		fmt.Fprintf(&table, "and %d more\n", -w.room)
	}
	var err error
	if !bytes.Equal(table.Bytes(), s.drawn) {
		// Lines must not wrap, or there would be more to take back than were counted.
		_, err = fmt.Fprintf(os.Stdout, "%s\x1b[?7l%s\x1b[?7h", s.eraser(), table.Bytes())
		s.drawn = table.Bytes()
	}
	bus.Sleep(s.ctx, max(redrawEvery, 4*time.Since(began)))
	return err
}

func (s *screen) eraser() string {
	if s.drawn == nil {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", bytes.Count(s.drawn, []byte{'\n'}))
}

// erase takes the table off the screen.
func (s *screen) erase() { fmt.Fprint(os.Stdout, s.eraser()) }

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
