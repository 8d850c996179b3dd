package shuffle

import (
	"errors"
	"fmt"

	"github.com/tallymill/tallymill/internal/wire"
)

// A Batch is being read. Its caller reads Len records from it, each a key
// (with Text) and a value. Keys point into the message: copy any that must
// outlive it.
type Batch struct {
	Table string
	Len   int
	*wire.Reader
}

// Read calls each for every batch in a message.
func Read(message []byte, each func(Batch) error) error {
	for r := wire.NewReader(message); r.More(); {
		batch, err := Next(r)
		if err == nil {
			err = each(batch)
		}
		if err != nil {
			return fmt.Errorf("reading a batch of records: %w", err)
		}
	}
	return nil
}

// Each reads the records, and calls each with every key and its value undecoded.
func (b Batch) Each(each func(key string, value []byte) error) error {
	for range b.Len {
		key, err := b.Text()
		if err != nil {
			return err
		}
		value, err := b.Value()
		if err != nil {
			return err
		}
		if err := each(key, value); err != nil {
			return err
		}
	}
	return nil
}

// Records is [Batch.Each] for all batches of a message.
func Records(message []byte, each func(key string, value []byte) error) error {
	return Read(message, func(b Batch) error { return b.Each(each) })
}

// Next starts on the next batch of a message.
func Next(r *wire.Reader) (Batch, error) {
	if n, err := r.DecodeArrayLen(); err != nil || n != 2 {
		return Batch{}, errors.New("not an array of table and records")
	}
	table, err := r.Text()
	if err != nil {
		return Batch{}, err
	}
	n, err := r.DecodeMapLen()
	return Batch{table, max(n, 0), r}, err
}
