package frame

import (
	"strings"

	"github.com/valyala/fastjson"

	"github.com/tallymill/tallymill/counters/event"
	"github.com/tallymill/tallymill/mapper/lines"
)

// streamName returns a name that does not point into a block, or "".
func streamName[T string | []byte](name T) string {
	switch string(name) {
	case "stdout":
		return "stdout"
	case "stderr":
		return "stderr"
	}
	return ""
}

// cri unwraps "TIME STREAM TAG TEXT", where the tag P marks a piece with more
// to come, and F the last.
func (f *framer) cri(s *series, line lines.Event) {
	when, rest, _ := strings.Cut(line.Text, " ")
	stream, rest, _ := strings.Cut(rest, " ")
	tags, text, _ := strings.Cut(rest, " ")
	tag, _, _ := strings.Cut(tags, ":")
	if stream = streamName(stream); when == "" || stream == "" || tag != "P" && tag != "F" {
		f.undecodable(line, "not a CRI line, which is a time, stdout or stderr, P or F, and the text")
		return
	}
	f.piece(s, lines.Event{Text: text, Offset: line.Offset, Stream: stream, Time: when}, tag == "F")
}

// docker unwraps {"log":"TEXT\n","stream":...,"time":...}, where a text without
// an ending has more to come.
func (f *framer) docker(s *series, line lines.Event) {
	var e lines.Event
	f.json.Init(line.Text)
	ok := f.json.Next()
	if ok {
		v := f.json.Value()
		log := v.Get("log")
		ok = log != nil && log.Type() == fastjson.TypeString
		e = lines.Event{Text: string(log.GetStringBytes()), Offset: line.Offset, Stream: streamName(v.GetStringBytes("stream")), Time: string(v.GetStringBytes("time"))}
	}
	if !ok || f.json.Next() || f.json.Error() != nil {
		f.undecodable(line, `not a docker-json line, which is one JSON object with the text in "log"`)
		return
	}
	text, last := strings.CutSuffix(e.Text, "\n")
	if last {
		e.Text = strings.TrimSuffix(text, "\r")
	}
	f.piece(s, e, last)
}

func (f *framer) undecodable(line lines.Event, cause string) {
	if line.Text == "" {
		f.tally.Builtin[event.Filtered]++
	} else {
		f.reject(event.Unmatched, &f.from, line, cause)
	}
}
