package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tallymill/tallymill/internal/bus"
	"github.com/tallymill/tallymill/internal/testbed"
)

// startJob starts a server and the services of a job file, whose name is "job".
func startJob(t *testing.T, file string) (s *site, mapper, reducer, aggregator *process) {
	s = newSite(t)
	s.env = append(s.env, "TALLYMILL_SHARDS=1") // so that what is sent stays in order
	s.write("job.yaml", file)
	all := s.services("tallymill", "job.yaml")
	return s, all[0], all[1], all[2]
}

func (p *process) kill() {
	p.t.Helper()
	check(p.t, p.Process.Kill())
	p.exits(-1)
}

func TestContainerFragmentsAreJoinedAcrossARotation(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, "{container: cri, parse: json, tables: {all: {by: [_stream, say]}}}")
	const at = "2024-03-05T14:07:09Z "
	s.write("0.log", at+`stdout P {"say":"one`+"\n"+at+`stderr F {"say":"between"}`+"\n"+at+"stdout P -two\n")
	s.launch("tallymill mapper job.yaml --source node 0.log*")
	s.comesToPrint("tallymill results job", tsv("stderr between 1"))
	check(t, os.Rename(s.path("0.log"), s.path("0.log.20240305-140710")))
	s.write("0.log", at+`stdout F -three"}`+"\n")
	s.comesToPrint("tallymill results job", tsv("stderr between 1; stdout one-two-three 1"))

	piece := func(text string) string {
		return fmt.Sprintf(`{"log":%q,"stream":"stdout","time":"2024-03-05T14:07:09Z"}`+"\n", text)
	}
	long := `{"say":"` + strings.Repeat("x", 20_000) + `"}` + "\n"
	s.write("docker.log", piece(long[:16<<10])+piece(long[16<<10:]))
	s.env = append(s.env, "TALLYMILL_NATS=")
	s.answers("20000 1", "--container", "docker", "--parse", "json", "--by", "len(say)", "docker.log")
}

func TestStackTracesOutlastAKillAndAFreeze(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, `{multiline: {start: '^\S', timeout: 3s}, tables: {all: {by: len(_line)}}}`)
	half := strings.Repeat(" at\n", 100)
	joined := func(n int) {
		s.comesToPrint("tallymill counters get job joined", fmt.Sprintf("Lines\tjoined\t%d\n", n))
	}
	const follow = "tallymill mapper job.yaml --source host *.log"
	s.write("a.log", "A\n"+half)
	s.write("b.log", "BB\n"+half)
	mapper := s.launch(follow)
	joined(200)
	mapper.kill()
	s.extend("a.log", half+"CCC\n"+half)
	s.extend("b.log", half)
	mapper = s.launch(follow)
	joined(500)
	check(t, mapper.Process.Signal(syscall.SIGSTOP))
	time.Sleep(3500 * time.Millisecond)
	s.extend("a.log", half)
	check(t, mapper.Process.Signal(syscall.SIGCONT))
	s.comesToPrint("tallymill results job", tsv("801 1; 802 1; 803 1"))
}

func TestStoppingAFollowedPipeEndsItsLastEvent(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job.yaml", `{multiline: {start: '^\S', timeout: 1h}, tables: {all: {by: _line}}}`)
	p := s.typed("tallymill run job.yaml --follow --watch")
	stdin, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, err = io.WriteString(stdin, "first\nlast\n more\n")
	check(t, err)
	p.awaits(&p.stdout, "first").terminate().exits(0)
	checkContains(t, p.stdout.String(), `"last\n more"`)
}

func TestAWatchedRunWritesEachWindowOnce(t *testing.T) {
	t.Parallel()
	p := newSandbox(t).typed("tallymill query -q --time _line --window 1m --idle 1h --follow --watch --format tsv")
	stdin, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, err = io.WriteString(stdin, "2024-03-05T00:00:00Z\n2024-03-05T00:01:00Z\n")
	check(t, err)
	p.awaits(&p.stdout, "00:00:00Z").terminate().exits(0)
	if got, want := p.stdout.String(), "2024-03-05T00:00:00Z\t1\t...\n2024-03-05T00:01:00Z\t1\t...\n"; !matches(want, got) || strings.Count(got, "\n") != 2 {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestManyOverlappingWindowsFitASmallJournal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var input strings.Builder
	for i := range 200 {
		fmt.Fprintln(&input, "2024-03-05T00:00:00Z", i)
	}
	s.write("in", input.String())
	p := s.typed("tallymill query -q --regex ^(?P<time>.*Z).(?P<id>.*) --by id --window 1d --slide 1m --journal-size 8MiB --top 1 in").start().exits(0)
	if got := strings.Count(p.stdout.String(), "\t0\t1\n"); got != 1440 {
		t.Errorf("got %d windows, want 1440", got)
	}
}

func TestUnfinishedEventsFitASmallJournal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for i := range 40 {
		s.write(fmt.Sprintf("in/%c%c.log", 'a'+i/26, 'a'+i%26), fmt.Sprintln("start", i)+strings.Repeat(" "+strings.Repeat("x", 999)+"\n", 100))
	}
	s.write("job.yaml", `{multiline: {start: '^\S', timeout: 1h}, tables: {all: }}`)
	run := s.launch("tallymill run job.yaml --follow --journal-size 4MiB --listen 127.0.0.1:0 in")
	s.comesToPrint("tallymill counters get job joined --nats "+run.address(), "Lines\tjoined\t4000\n")
	run.terminate().exits(0)
}

func TestDatesWithoutAYear(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, tc := range []struct{ line, written, flags, want string }{
		{"Dec 31 23:59:59", "2024-01-01 00:00:05", "", "2023-12-31"},
		{"Jan  1 00:00:01", "2023-12-31 23:59:58", "", "2024-01-01"},
		{"Feb 29 12:00:00", "2023-03-01 00:00:00", "", "2020-02-29"},
		{"Nov  5 12:00:00", "2011-12-01 00:00:00", "", "2011-11-05"},
		{"Nov  5 12:00:00", "2024-12-01 00:00:00", "--year 2011", "2011-11-05"},
	} {
		written, err := time.Parse(time.DateTime, tc.written)
		check(t, err)
		s.write("syslog", tc.line+" host cron[1]: ran\n")
		check(t, os.Chtimes(s.path("syslog"), written, written))
		s.answers(tc.want+"T00:00:00Z 1", strings.Fields("--parse syslog --window 1d syslog "+tc.flags)...)
	}
}

const hourly = "{parse: {pattern: '<time>|<key>'}, idle: %s, tables: {hours: {window: 1h, by: key%s}}}"

func TestEachInputHasItsZone(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, fmt.Sprintf(hourly, "10s", ""))
	s.write("berlin.log", "2024-03-31 01:59|b\n2024-03-31 03:00|b\n2024-10-27 02:30|b\n2024-10-27 02:30|b\n2024-10-27 03:00|b\n")
	s.launch("tallymill mapper job.yaml --source berlin --zone Europe/Berlin berlin.log")
	s.feed("2024-03-31 01:59|u\n", "tallymill send job")
	s.comesToPrint("tallymill results job",
		tsv("2024-03-31T00:00:00Z b 1; 2024-03-31T01:00:00Z b 1; 2024-03-31T01:00:00Z u 1; 2024-10-27T00:00:00Z b 2; 2024-10-27T02:00:00Z b 1"))
}

// finished is how a watcher shows a row of the hourly job.
func finished(hour, key string, count int) string {
	return fmt.Sprintf(`{"window":"2024-03-05T%s:00:00Z","key":%q,"count":%d,`, hour, key, count)
}

func (p *process) hasNotShown(text string) {
	p.t.Helper()
	if strings.Contains(p.stdout.String(), text) {
		p.t.Fatalf("%s came too soon:\n%s", text, &p.stdout)
	}
}

func TestAQuietSourceHoldsWindowsOpenForTheIdleTime(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, fmt.Sprintf(hourly, "2s", ""))
	watcher := s.launch("tallymill results job --watch")
	chatter := func(host, at string) (stop func()) {
		s.write(host, "")
		s.launch("tallymill mapper job.yaml --source " + host + " " + host)
		return testbed.Go(t, func(ctx context.Context) error {
			for bus.Sleep(ctx, 50*time.Millisecond) {
				s.extend(host, "2024-03-05 "+at+"|"+host+"\n")
			}
			return nil
		})
	}
	stopQuiet := chatter("quiet", "10:30")
	s.comesToPrint("tallymill results job", "...quiet...\n")
	stopA, stopB := chatter("a", "12:30"), chatter("b", "12:40")
	s.comesToPrint("tallymill status job", "...\nWindows are held open by\n  files-quiet  at 2024-03-05T10:30:00Z\n  files-a ...\n  files-b ...\n...\n")
	watcher.hasNotShown("quiet")
	stopQuiet()
	watcher.awaits(&watcher.stdout, finished("10", "quiet", strings.Count(read(t, s.path("quiet")), "\n"))).hasNotShown("T12:")
	stopA()
	stopB()
	watcher.awaits(&watcher.stdout, finished("12", "b", strings.Count(read(t, s.path("b")), "\n")))
}

func TestALineFromTheFutureMakesNoneLate(t *testing.T) {
	t.Parallel()
	s, mapper, reducer, aggregator := startJob(t, fmt.Sprintf(hourly, "1h", ", keep: 1h"))
	ahead := time.Now().UTC().AddDate(1, 0, 0).Truncate(time.Hour).Format(time.RFC3339)
	good := strings.Repeat("2024-03-05 10:30|good\n", 250)
	s.feed(good+ahead+"|odd\n"+good, "tallymill send job")
	s.prints("tallymill counters get job FUTURE_LINES --wait", "Framework\tFUTURE_LINES\t1\n")
	s.feed(good, "tallymill send job")
	for _, p := range []*process{mapper, reducer, aggregator} {
		p.terminate().exits(0)
	}
	s.services("tallymill", "job.yaml")
	s.feed(good, "tallymill send job")
	s.prints("tallymill results job --wait", tsv("2024-03-05T10:00:00Z good 1000; "+ahead+" odd 1"))
	s.prints("tallymill counters get job Late*.*", "")
}

func TestLateLinesReviseAWindowUntilItExpires(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, fmt.Sprintf(hourly, "1h", ", keep: 2h"))
	watcher := s.launch("tallymill results job --watch")
	s.feed("2024-03-05 10:30|k\n2024-03-05 11:00|k\n", "tallymill send job")
	watcher.awaits(&watcher.stdout, finished("10", "k", 1))
	s.feed("2024-03-05 10:40|k\n", "tallymill send job")
	watcher.awaits(&watcher.stdout, finished("10", "k", 2))
	s.feed("2024-03-05 13:00|k\n", "tallymill send job")
	watcher.awaits(&watcher.stdout, finished("11", "k", 1))
	s.feed("2024-03-05 10:50|k\n2024-03-05 10:50|new\n", "tallymill send job")
	s.prints("tallymill counters get job Late*.* --wait", "Late lines\thours 2024-03-05T10:00:00Z\t2\n")
	s.prints("tallymill results job --wait", tsv("2024-03-05T11:00:00Z k 1; 2024-03-05T13:00:00Z k 1"))
}

func TestABackfillLeavesLiveWindowsAlone(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, fmt.Sprintf(hourly, "1h", ""))
	watcher := s.launch("tallymill results job --watch")
	s.feed("2024-03-05 10:30|live\n", "tallymill send job")
	want := "2024-03-05T10:00:00Z live 1"
	for day := 4; day > 0; day-- {
		s.write("old.log", fmt.Sprintf("2024-03-0%d 08:10|old\n2024-03-0%[1]d 08:20|old\n", day))
		s.feed("", "tallymill send job --origin archive old.log")
		want = fmt.Sprintf("2024-03-0%dT08:00:00Z old 2; %s", day, want)
	}
	s.prints("tallymill results job --wait", tsv(want))
	watcher.awaits(&watcher.stdout, `"2024-03-01T08:00:00Z","key":"old","count":2,`).hasNotShown("live")
}

func TestChangingARunningJob(t *testing.T) {
	t.Parallel()
	const first = `
parse: {pattern: '<time>|<key> took <ms>'}
counters: {Seen: {slow: ms > 5}}
tables:
  hours: {window: 1h, by: key}
`
	s, mapper, reducer, aggregator := startJob(t, first)
	const follow = "tallymill mapper job.yaml --source host app.log"
	s.write("app.log", "2024-03-05 10:30|a took 7\n")
	files := s.launch(follow)
	s.comesToPrint("tallymill results job", tsv("2024-03-05T10:00:00Z a 1"))

	// The aggregator is left running with the first job.
	grown := strings.Replace(first, " took ", " <_> ", 1) + "  times: {window: 1m, keep: 1m, agg: sum(ms)}\n"
	s.write("job.yaml", grown)
	for _, p := range []*process{mapper, reducer, files} {
		p.terminate().exits(0)
	}
	reducer, files = s.launch("tallymill reducer job.yaml"), s.launch(follow)
	s.extend("app.log", "2024-03-05 10:40|a needed 2\n")
	s.comesToPrint("tallymill results job times", tsv("2024-03-05T10:40:00Z 2"))
	s.extend("app.log", "2024-03-05 10:10|a took 1\n")
	s.prints("tallymill results job --wait", tsv("hours 2024-03-05T10:00:00Z a 3; times 2024-03-05T10:40:00Z 2"))
	s.prints("tallymill counters get job Late*.* --wait", "Late lines\ttimes 2024-03-05T10:10:00Z\t1\n")

	for _, tc := range []struct{ old, changed, refusal string }{
		{"window: 1h", "window: 2h", "in windows of 1h0m0s\n  and would get"},
		{"by: key", "by: ms", "table hours holds (count) by (key)"},
		{"ms > 5", "ms > 50", "counter slow of group Seen holds count where"},
		{"tables:", "idle: 1s\ntables:", "it is idle after 10s, not 1s"},
		{"hours:", "days:", "stop its services first"},
	} {
		s.write("job.yaml", strings.Replace(grown, tc.old, tc.changed, 1))
		s.refuses("tallymill reducer job.yaml", 1, tc.refusal)
	}
	s.refuses("tallymill jobs reset job hours", 1, "stop its services first")
	for _, p := range []*process{reducer, files, aggregator} {
		p.terminate().exits(0)
	}
	s.feed("", "tallymill jobs reset job hours")
	s.write("job.yaml", strings.Replace(grown, "window: 1h", "window: 1d", 1))
	s.services("tallymill", "job.yaml")
	s.extend("app.log", "2024-03-05 10:40|b took 9\n")
	s.launch(follow)
	s.comesToPrint("tallymill results job", tsv("hours 2024-03-05T00:00:00Z b 1; times 2024-03-05T10:40:00Z 11"))
	s.prints("tallymill counters get job slow --wait", "Seen\tslow\t2\n")
}

func TestARunningJobShowsWhyLinesDoNotMatch(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, `{parse: {regex: '^(?P<level>[A-Z]+) took (?P<ms>\d+)$'}, tables: {all: }}`)
	s.write("app.log", strings.Repeat("INFO took 1\n", 7)+"\x1b[32mINFO\x1b[0m took 1\nINFO id=7 took 1\nINFO took 1 id=7\n")
	s.launch("tallymill mapper job.yaml --source host app.log")
	s.comesToPrint("tallymill counters get job unmatched", "Lines\tunmatched\t3\n")
	status := s.feed("", "tallymill status job").stdout.String()
	for _, want := range []string{"app.log, offset 84: the regex stops at byte 0", `\x1b[32mINFO`, "offset 105: the regex stops at byte 4", "offset 122: the regex stops at byte 11"} {
		checkContains(t, status, want)
	}
}

func TestOtherShippersPayloads(t *testing.T) {
	t.Parallel()
	s, _, _, _ := startJob(t, "{container: fluentbit, parse: {format: json, optional: true}, tables: {all: {by: level}}}")
	s.prints("tallymill results job --wait", "")
	nc, err := nats.Connect(s.url)
	check(t, err)
	defer nc.Close()
	for _, payload := range []string{
		"plain\nlines\n",
		`{"level":"info"}`,
		`[[1709647629.25,{"level":"info"}],[1709647630,{"le`,
		`[[1709647629.25,{"level":"info"}],[1709647630,{"level":"warn"}]]`,
	} {
		_, err := nc.Request("tallymill.job.lines.shipper", []byte(payload), patience)
		check(t, err)
	}
	s.prints("tallymill results job --wait", tsv("(missing) 2; info 2; warn 1"))
	s.prints("tallymill counters get job unmatched", "Lines\tunmatched\t1\n")
}
