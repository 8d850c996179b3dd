package mapper

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/job"
	"github.com/tallymill/tallymill/internal/journal"
	"github.com/tallymill/tallymill/internal/lease"
	"github.com/tallymill/tallymill/mapper/lines"
	"github.com/tallymill/tallymill/mapper/source"
	"github.com/tallymill/tallymill/mapper/stream"
	"github.com/tallymill/tallymill/mapper/tail"
)

// Names by which mappers are known among a job's services.
const (
	Role       = "mapper"
	ShardGroup = "shards" // those that share the job's input stream
)

// A Service maps endless input. Each of its methods runs until ctx ends, and
// shares the input with the replicas that do the same.
type Service struct {
	Journal *journal.Journal
	Job     *job.Job
	Format  lines.Format
	Config  Config // but for the split, which follows from the input
}

// Shards maps the lines that are published to the job.
func (s Service) Shards(ctx context.Context) error {
	var splits []string
	for n := range s.Journal.Shards {
		splits = append(splits, "shard-"+strconv.Itoa(n))
	}
	s.Config.Source = "nats"
	return s.share(ctx, ShardGroup, splits, func(n int) (source.Source, error) { return stream.Shard(s.Journal, n, s.Format), nil })
}

// Stream maps the messages on a subject in one of the user's own streams.
func (s Service) Stream(ctx context.Context, name, subject string) error {
	split := "stream-" + bus.Token(name) + "~" + bus.Token(subject)
	s.Config.Source = name
	return s.share(ctx, split, []string{split}, func(int) (source.Source, error) {
		return stream.Foreign(s.Journal, name, subject, s.Format), nil
	})
}

// Files follows files in the place that Config.Source names.
func (s Service) Files(ctx context.Context, inputs []string) error {
	// Only a mapper of the same files is a replica. One with others must work too.
	absolute := slices.Clone(inputs)
	for i, input := range inputs {
		absolute[i], _ = filepath.Abs(input) // at worst, replicas compete
	}
	slices.Sort(absolute)
	split := FilesSplit(s.Config.Source)
	group := fmt.Sprintf("%s~%x", split, xxh3.HashString(strings.Join(absolute, "\x00")))
	return s.share(ctx, group, []string{split}, func(int) (source.Source, error) {
		return tail.New(tail.Config{Inputs: inputs, Format: s.Format, Follow: true})
	})
}

// FilesSplit returns the split of the files in a place.
func FilesSplit(place string) string { return "files-" + bus.Token(place) }

func (s Service) share(ctx context.Context, group string, splits []string, open func(unit int) (source.Source, error)) error {
	var inputs []string
	for _, split := range splits {
		inputs = append(inputs, inputName(group, split))
	}
	stop, err := expect(s.Journal, inputs, func(*nats.Msg) {})
	if err != nil {
		return err
	}
	defer stop()
	return lease.Share(ctx, s.Journal, lease.Group{Role: Role, Name: group, Units: splits, Work: func(ctx context.Context, unit int) error {
		src, err := open(unit)
		if err != nil {
			return err
		}
		defer src.Close()
		c := s.Config
		c.Split, c.Endless, c.group = splits[unit], true, group
		return Run(ctx, s.Journal, s.Job, src, c)
	}})
}
