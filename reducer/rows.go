package reducer

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tallymill/tallymill/internal/fold"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/keytable"
	"github.com/tallymill/tallymill/internal/wire"
	"github.com/tallymill/tallymill/shuffle"
)

// Rows are the results of one table, on their way from the reducers.
type Rows struct {
	Table job.Table
	Len   int64

	cursors []*cursor
	err     error
}

// Fetch asks every partition for its rows of a table, and fails unless they
// all answer. Cancel ctx to give up on the rest of the rows.
func Fetch(ctx context.Context, j *journal.Journal, table job.Table, d fold.Demand) (*Rows, error) {
	rows := &Rows{Table: table, cursors: make([]*cursor, j.Partitions)}
	var group errgroup.Group
	if !j.Durable {
		// The reducers are in this process; each sort needs memory and a core.
		group.SetLimit(runtime.GOMAXPROCS(0) + 1)
	}
	for p := range rows.cursors {
		group.Go(func() (err error) {
			rows.cursors[p], err = ask(ctx, j, p, table, d)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, c := range rows.cursors {
		rows.Len += c.rows
	}
	if rows.Len == 0 && table.Empty != nil {
		rows.Len, rows.cursors = 1, nil
	}
	return rows, nil
}

type row struct {
	key   string
	value []byte
}

// All yields each key with its msgpack value, in key order. It can be used
// once; check Err afterwards. The merge runs ahead of the caller, on another core.
func (r *Rows) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		if r.cursors == nil {
			yield("", r.Table.Empty)
			return
		}
		const ahead, chunkSize = 4, 2048
		chunks, stop := make(chan []row, ahead), make(chan struct{})
		defer close(stop)
		var err error
		go func() {
			defer close(chunks)
			var buffers [ahead + 2][]row // one more at each end of the channel
			t, failure := r.start()
			for n := 0; failure == nil && !t.winner().done; n++ {
				chunk := &buffers[n%len(buffers)]
				*chunk, failure = t.take((*chunk)[:0], chunkSize)
				select {
				case chunks <- *chunk:
				case <-stop:
					return
				}
			}
			err = failure
		}()
		for chunk := range chunks {
			for _, row := range chunk {
				if !yield(row.key, row.value) {
					return
				}
			}
		}
		r.err = err
	}
}

func (r *Rows) start() (*tournament, error) {
	for _, c := range r.cursors {
		if err := c.advance(); err != nil {
			return nil, err
		}
	}
	return newTournament(r.cursors), nil
}

// Err returns the error that cut All short, if any.
func (r *Rows) Err() error { return r.err }

// A cursor is on one row of a partition's answer.
type cursor struct {
	answer *fold.Answer
	reader *wire.Reader
	rows   int64
	left   int // in the current batch

	key    string
	prefix uint64
	value  []byte
	done   bool
}

// ask returns a cursor before the first of a partition's rows.
func ask(ctx context.Context, j *journal.Journal, partition int, table job.Table, d fold.Demand) (*cursor, error) {
	answer, err := fold.Ask(ctx, j, journal.Partition(partition), table.Name, d)
	if err != nil {
		return nil, err
	}
	part, err := answer.Next()
	if err != nil {
		return nil, err
	}
	c := &cursor{answer: answer, reader: wire.NewReader(part)}
	return c, wire.Read(c.reader, &c.rows)
}

func (c *cursor) advance() (err error) {
	for c.left == 0 {
		if !c.reader.More() {
			part, err := c.answer.Next()
			if errors.Is(err, io.EOF) {
				c.done, c.prefix = true, math.MaxUint64
				return nil
			}
			if err != nil {
				return err
			}
			c.reader.Reset(part)
		}
		batch, err := shuffle.Next(c.reader)
		if err != nil {
			return err
		}
		c.left = batch.Len
	}
	c.left--
	if c.key, err = c.reader.Text(); err != nil {
		return err
	}
	c.prefix = keytable.Prefix(c.key)
	c.value, err = c.reader.Value()
	return err
}
