package timestamp

import (
	"strings"
	"time"
)

// A scanner reads the parts of a time. After a fault it may go on, but what it
// finds means nothing.
type scanner struct {
	civil
	text  string
	at    int
	fault fault
	// Where the seconds and their fraction are, if others could be put in their place.
	secondAt, secondEnd int
}

func (s *scanner) need(ok bool) {
	if !ok && s.fault == fine {
		s.fault = unreadable
	}
}

// peek returns the byte that is n ahead, or 0.
func (s *scanner) peek(n int) byte {
	if i := s.at + n; i < len(s.text) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) spaces() {
	for s.peek(0) == ' ' || s.peek(0) == '\t' {
		s.at++
	}
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// digits returns how many digits come next.
func (s *scanner) digits() int {
	i := s.at
	for i < len(s.text) && isDigit(s.text[i]) {
		i++
	}
	return i - s.at
}

func (s *scanner) number(fewest, most int) (n int) {
	i, end := s.at, min(s.at+most, len(s.text))
	for ; i < end && isDigit(s.text[i]); i++ {
		n = n*10 + int(s.text[i]-'0')
	}
	s.need(i-s.at >= fewest)
	s.at = i
	return n
}

const notPair = 10000

// pair returns the two digits at i, or notPair.
func pair(text string, i int) int {
	if a, b := text[i]-'0', text[i+1]-'0'; a <= 9 && b <= 9 {
		return int(a)*10 + int(b)
	}
	return notPair
}

var powers = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// fraction returns the digits from start on as billionths.
func fraction(text string, start int) (nanos, end int) {
	for end = start; end < len(text) && isDigit(text[end]); end++ {
		if end-start < 9 {
			nanos = nanos*10 + int(text[end]-'0')
		}
	}
	return nanos * powers[9-min(end-start, 9)], end
}

// decimals reads a point or a comma and the digits after it, if they come next.
func (s *scanner) decimals() {
	if c := s.peek(0); (c == '.' || c == ',') && isDigit(s.peek(1)) {
		s.nanos, s.at = fraction(s.text, s.at+1)
	}
}

// seconds reads two digits and any fraction.
func (s *scanner) seconds() {
	s.secondAt = s.at
	s.second = s.number(2, 2)
	s.decimals()
	s.secondEnd = s.at
}

func (s *scanner) word() string {
	start := s.at
	for isLetter(s.peek(0)) {
		s.at++
	}
	return s.text[start:s.at]
}

const (
	monthNames   = "janfebmaraprmayjunjulaugsepoctnovdec"
	weekdayNames = "sunmontuewedthufrisat"
)

// lookUp returns which of the three-letter names comes next, or -1.
func (s *scanner) lookUp(names string) int {
	a, b, c := s.peek(0)|0x20, s.peek(1)|0x20, s.peek(2)|0x20
	for i := 0; i+2 < len(names); i += 3 {
		if names[i] == a && names[i+1] == b && names[i+2] == c {
			return i / 3
		}
	}
	return -1
}

// name moves past three letters and any more of the full name.
func (s *scanner) name(full string) {
	s.at += 3
	for i := 3; i < len(full) && s.peek(0)|0x20 == full[i]; i++ {
		s.at++
	}
}

func (s *scanner) monthName() {
	s.month = s.lookUp(monthNames) + 1
	if s.need(s.month > 0); s.month > 0 {
		s.name(time.Month(s.month).String())
	}
}

func (s *scanner) weekday() bool {
	i := s.lookUp(weekdayNames)
	if i >= 0 {
		s.name(time.Weekday(i).String())
	}
	return i >= 0
}

// half reads AM or PM, if it comes next, and returns the hours that it adds.
func (s *scanner) half() (hours int, ok bool) {
	c := s.peek(0) | 0x20
	if c != 'a' && c != 'p' || s.peek(1)|0x20 != 'm' || isLetter(s.peek(2)) {
		return 0, false
	}
	if s.at += 2; c == 'p' {
		hours = 12
	}
	return hours, true
}

func (s *scanner) addHalf(hours int) {
	s.need(s.hour <= 12)
	s.hour = s.hour%12 + hours
}

// zone reads an offset, a name, or both as in GMT+0100, if they come next.
func (s *scanner) zone() {
	if isLetter(s.peek(0)) {
		name := s.word()
		if name != "Z" && name != "z" && name != "UT" && !strings.EqualFold(name, "UTC") && !strings.EqualFold(name, "GMT") {
			s.zoneName = name
			return
		}
		s.zoned = true
	}
	sign := s.peek(0)
	if sign != '+' && sign != '-' {
		return
	}
	s.at++
	hours, minutes := s.number(1, 2), 0
	if s.take(':') || isDigit(s.peek(0)) {
		minutes = s.number(2, 2)
	}
	s.setOffset(sign, hours, minutes)
}

func (s *scanner) setOffset(sign byte, hours, minutes int) {
	s.need(hours < 24 && minutes < 60)
	if s.zoned, s.offset = true, hours*3600+minutes*60; sign == '-' {
		s.offset = -s.offset
	}
}

// count reads a number since 1970, of which perSecond make a second.
func (s *scanner) count(perSecond int) {
	var n uint64
	digits := s.digits()
	s.need(digits > 0 && digits < 20)
	for _, c := range []byte(s.text[s.at : s.at+digits]) {
		n = n*10 + uint64(c-'0')
	}
	s.at += digits
	s.decimals()
	s.setCount(n, perSecond)
}

// setCount sets the time to n units, and the fraction of one that is in nanos.
func (s *scanner) setCount(n uint64, perSecond int) {
	s.counted, s.zoned, s.year = true, true, 0
	s.unix = int64(min(n/uint64(perSecond), 1<<62))
	s.nanos = int(n%uint64(perSecond))*(1e9/perSecond) + s.nanos/perSecond
}
