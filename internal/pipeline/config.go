package pipeline

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
)

// Limits on a Config.
const (
	MaxWorkers = 1024
	// MaxLine keeps the records of one line within the largest commit.
	MaxLine = 256 << 20
)

// A Config says how to run a job. Zero stands for the default.
type Config struct {
	Inputs   []string // standard input if there are none
	Stdin    io.Reader
	Encoding string
	Format   lines.Format
	Layout   journal.Layout
	Mapper   mapper.Config
	// Progress, if set, is called as reading starts. It returns a function that
	// is called when reading ends.
	Progress func(read func() (done, total int64)) (stop func())
}

// Check validates c and fills in what follows from it.
func (c *Config) Check() (err error) {
	if len(c.Inputs) == 0 {
		c.Inputs = []string{source.Stdin}
	}
	switch {
	case c.Stdin == nil && slices.Contains(c.Inputs, source.Stdin):
		return errors.New(`the input "-" needs a reader`)
	case c.Mapper.Workers < 0 || c.Mapper.Workers > MaxWorkers:
		return fmt.Errorf("a mapper can have 1 to %d workers, not %d", MaxWorkers, c.Mapper.Workers)
	case c.Format.Limit < 0 || c.Format.Limit > MaxLine:
		return fmt.Errorf("the longest line can be 1 byte to %d MiB, not %d bytes", MaxLine>>20, c.Format.Limit)
	}
	if err := c.Layout.Check(); err != nil {
		return err
	}
	if c.Layout.JournalBytes == 0 && c.Format.Limit > lines.DefaultLimit {
		c.Layout.JournalBytes = 16 * int64(c.Format.Limit)
	}
	c.Format.Encoding, err = lines.LookUp(c.Encoding)
	return err
}
