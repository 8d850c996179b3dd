package source

import (
	"context"
	"io"
)

// A pipe reads ahead from input that can block, such as a terminal, so that
// waiting for it can be cancelled.
type pipe struct {
	ctx    context.Context
	cancel context.CancelFunc
	chunks chan []byte
	spare  chan []byte
	chunk  []byte
	unread []byte
	err    error // set before chunks is closed
}

func newPipe(ctx context.Context, open func() (io.ReadCloser, error)) *pipe {
	const chunks, chunkSize = 16, 64 << 10
	p := &pipe{chunks: make(chan []byte, chunks), spare: make(chan []byte, chunks)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	go func() {
		defer close(p.chunks)
		var r io.ReadCloser
		if r, p.err = open(); p.err != nil {
			return
		}
		defer r.Close()
		for made := 0; p.err == nil; made++ {
			if made < chunks {
				p.spare <- make([]byte, chunkSize)
			}
			select {
			case chunk := <-p.spare:
				var n int
				n, p.err = r.Read(chunk[:chunkSize])
				p.chunks <- chunk[:n]
			case <-p.ctx.Done():
				p.err = p.ctx.Err()
			}
		}
	}()
	return p
}

func (p *pipe) Read(b []byte) (int, error) {
	if len(p.unread) == 0 {
		if p.chunk != nil {
			p.spare <- p.chunk
			p.chunk = nil
		}
		select {
		case chunk, ok := <-p.chunks:
			if !ok {
				return 0, p.err
			}
			p.chunk, p.unread = chunk, chunk
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		}
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) Close() error {
	p.cancel()
	return nil
}
