package cli

import (
	"context"
	"io"

	"github.com/tallymill/tallymill/internal/output"
)

// A background writer lets its caller prepare the next write during this one,
// and gives up on a write that is stuck in a pipe when ctx ends.
type background struct {
	ctx     context.Context
	w       io.Writer
	buffer  []byte
	written chan error // nil unless a write is under way
	err     error
}

func (b *background) Write(p []byte) (int, error) {
	if err := b.wait(); err != nil {
		return 0, err
	}
	b.buffer, b.written = append(b.buffer[:0], p...), make(chan error, 1)
	go func() {
		_, err := b.w.Write(b.buffer)
		b.written <- err
	}()
	return len(p), nil
}

func (b *background) wait() error {
	if b.written != nil && b.err == nil {
		select {
		case b.err = <-b.written:
			b.written = nil
		case <-b.ctx.Done():
			b.err = context.Cause(b.ctx)
		}
	}
	return b.err
}

// awaited makes Flush wait for the last write.
type awaited struct {
	output.Writer
	out *background
}

func (a awaited) Flush() error {
	if err := a.Writer.Flush(); err != nil {
		return err
	}
	return a.out.wait()
}
