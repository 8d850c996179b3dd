package stream_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tallymill/tallymill/internal/health"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/stream"
)

// foreignBed has the stream APP, which keeps the last three messages on app.*.
func foreignBed(t *testing.T) (*bed, jetstream.Stream) {
	t.Parallel()
	b := newBed(t, journal.Layout{})
	app, err := b.JetStream.CreateStream(b.ctx, jetstream.StreamConfig{Name: "APP", Subjects: []string{"app.*"}, MaxMsgs: 3, AllowDirect: true})
	check(t, err)
	return b, app
}

func (d *driver) wantExpired(n int64) {
	d.t.Helper()
	if d.expired != n {
		d.t.Errorf("%d messages counted as expired, want %d", d.expired, n)
	}
}

func TestForeignStreamIsLeftAsItIs(t *testing.T) {
	b, app := foreignBed(t)
	b.publish("app.web", "a", "b")
	b.publish("app.db", "other")
	d := b.drive(stream.Foreign(b.Journal, "APP", "app.web", lines.Format{}))
	if d.want("a", "b"); d.block.Input.ID != "app.web" {
		t.Errorf("the input is %+v", d.block.Input)
	}
	d.resume()
	d.want()
	if info, err := app.Info(b.ctx); err != nil || info.State.Msgs != 3 {
		t.Errorf("the stream is now %+v, %v", info, err)
	}
}

func TestExpiredMessagesAreCountedOnce(t *testing.T) {
	b, app := foreignBed(t)
	b.publish("app.web", "before the job", "a", "b", "c")
	d := b.drive(stream.Foreign(b.Journal, "APP", "app.>", lines.Format{}))
	d.want("a", "b", "c")
	d.wantExpired(0)

	d.Close()
	b.publish("app.web", "lost", "lost", "d", "e", "f")
	d.resume()
	d.next()
	d.resume()
	d.want("d", "e", "f")
	d.wantExpired(2)

	d.Close()
	b.publish("app.web", "lost")
	check(t, app.Purge(b.ctx))
	for range 2 {
		d.resume()
		d.want()
		d.wantExpired(3)
	}
}

func TestOnlyOurSubjectCountsAsExpired(t *testing.T) {
	b, _ := foreignBed(t)
	var board *health.Board
	b.ctx, board = health.With(b.ctx)
	d := b.drive(stream.Foreign(b.Journal, "APP", "app.web", lines.Format{BlockSize: 2}))
	b.publish("app.db", "1", "2", "3", "4", "5")
	b.publish("app.web", "a", "b", "c")
	b.awaitBacklog(board, 3)
	d.next()
	d.commit()
	d.wantExpired(0)

	d.Close()
	b.publish("app.db", "6", "7", "8")
	b.publish("app.web", "d")
	d.resume()
	d.want("a", "d")
	d.wantExpired(2)
}

func TestForeignStreamThatIsMadeAgain(t *testing.T) {
	b, app := foreignBed(t)
	b.publish("app.web", "a", "b")
	d := b.drive(stream.Foreign(b.Journal, "APP", "", lines.Format{}))
	d.want("a", "b")
	b.remake(app.CachedInfo().Config)
	b.publish("app.web", "c", "d", "e")
	d.want("c", "d", "e")

	check(t, b.JetStream.DeleteStream(b.ctx, "APP"))
	d.want()
	_, err := b.JetStream.CreateStream(b.ctx, app.CachedInfo().Config)
	check(t, err)
	b.publish("app.web", "f")
	if d.Wait(b.ctx); b.ctx.Err() != nil {
		t.Fatal("the new stream was not noticed")
	}
	d.want("f")
	d.wantExpired(0)
}

func TestForeignRefusals(t *testing.T) {
	b, _ := foreignBed(t)
	for name, policy := range map[string]jetstream.RetentionPolicy{"WORK": jetstream.WorkQueuePolicy, "INTEREST": jetstream.InterestPolicy} {
		_, err := b.JetStream.CreateStream(b.ctx, jetstream.StreamConfig{Name: name, Retention: policy})
		check(t, err)
	}
	for _, tc := range []struct{ name, subject, want string }{
		{"WORK", "", "would remove its messages"},
		{"INTEREST", "", "would remove its messages"},
		{"APP", "logs.>", `its subjects are ["app.*"]`},
		{"APP", "app..web", "not a NATS subject"},
		{"app.web", "", "cannot have spaces, dots"},
	} {
		src := stream.Foreign(b.Journal, tc.name, tc.subject, lines.Format{})
		if err := src.Resume(b.ctx, nil); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s on %q: got %v, want %q", tc.name, tc.subject, err, tc.want)
		}
		src.Close()
	}
}
