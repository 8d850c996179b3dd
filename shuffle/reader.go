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

// Records calls each for every record in a message, with its value undecoded.
func Records(message []byte, each func(key string, value []byte) error) error {
	return Read(message, func(batch Batch) (err error) {
		for i := 0; i < batch.Len && err == nil; i++ {
			var (
				key   string
				value []byte
			)
			if key, err = batch.Text(); err == nil {
				value, err = batch.Value()
			}
			if err == nil {
				err = each(key, value)
			}
		}
		return err
	})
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
