package timestamp

import "strings"

// padding may surround a time.
const padding = " \t[]\""

func (s *scanner) skipPadding() {
	for s.at < len(s.text) && !isDigit(s.text[s.at]) && strings.IndexByte(padding, s.text[s.at]) >= 0 {
		s.at++
	}
}

// recognise reads a time in any spelling that can mean only one thing.
func (s *scanner) recognise() {
	if s.commonLog() {
		return
	}
	s.skipPadding()
	if isLetter(s.peek(0)) && s.weekday() {
		s.take(',')
		s.spaces()
	}
	n := s.digits()
	switch mark := s.peek(n); {
	case n == 0:
		s.monthFirst()
	case n == 4 && (mark == '-' || mark == '/' || mark == '.' && s.peek(7) == '.'):
		s.yearFirst(mark)
	case n <= 2 && (mark == '/' || mark == '-' || mark == ' ') && isLetter(s.peek(n+1)):
		s.dayFirst(mark)
	case n <= 2 && (mark == '/' || mark == '-' || mark == '.' && strings.Count(s.text, ".") > 1):
		s.fault = ambiguous
	case (n == 8 || n == 12 || n == 14) && (s.peek(0) == '1' && s.peek(1) == '9' || s.peek(0) == '2' && s.peek(1) == '0'):
		s.compact() // as counts since 1970, these are before 1977 or after 2500
	default:
		s.epoch(n)
	}
	s.skipPadding()
	s.need(s.at == len(s.text))
}

// commonLog is a short cut for exactly 02/Jan/2006:15:04:05 -0700.
func (s *scanner) commonLog() bool {
	t := s.text
	if len(t) != 26 || t[2] != '/' || t[6] != '/' || t[11] != ':' || t[14] != ':' || t[17] != ':' || t[20] != ' ' || t[21] != '+' && t[21] != '-' {
		return false
	}
	s.at = 3
	s.day, s.month, s.year = pair(t, 0), s.lookUp(monthNames)+1, pair(t, 7)*100+pair(t, 9)
	s.hour, s.minute, s.second = pair(t, 12), pair(t, 15), pair(t, 18)
	s.secondAt, s.secondEnd = 18, 20
	s.need(s.month > 0 && max(s.day, s.year, s.hour, s.minute, s.second) < notPair)
	s.setOffset(t[21], pair(t, 22), pair(t, 24))
	return true
}

// yearFirst reads 2006-01-02T15:04:05Z and the like.
func (s *scanner) yearFirst(mark byte) {
	s.year = s.number(4, 4)
	s.at++
	if isLetter(s.peek(0)) {
		s.monthName()
	} else {
		s.month = s.number(1, 2)
	}
	s.need(s.take(mark))
	s.day = s.number(1, 2)
	s.afterDate()
}

// dayFirst reads 02/Jan/2006:15:04:05 -0700 and 2 Jan 2006 15:04:05 GMT.
func (s *scanner) dayFirst(mark byte) {
	s.day = s.number(1, 2)
	s.at++
	s.monthName()
	if s.take(mark) && s.digits() == 4 {
		s.year = s.number(4, 4)
		s.afterDate()
	} else if s.at < len(s.text) {
		s.need(mark == ' ')
		s.clock()
	}
}

// monthFirst reads Jan  2 15:04:05, with a year before or after the time, or none.
func (s *scanner) monthFirst() {
	s.monthName()
	s.spaces()
	s.day = s.number(1, 2)
	s.need(!isDigit(s.peek(0)))
	s.take(',')
	if s.spaces(); s.digits() == 4 {
		s.year = s.number(4, 4)
		s.afterDate()
	} else if isDigit(s.peek(0)) {
		s.clock()
		if s.spaces(); s.digits() == 4 {
			s.year = s.number(4, 4)
			s.afterClock()
		}
	}
}

// afterDate reads the time of day, if there is one.
func (s *scanner) afterDate() {
	switch s.peek(0) {
	case 'T', 't', ':', '_', '-':
		s.at++
		s.clock()
	case ' ', ',':
		s.at++
		if s.spaces(); isDigit(s.peek(0)) {
			s.clock()
		}
	}
}

// clock reads a time of day and its zone.
func (s *scanner) clock() {
	if t := s.text[s.at:]; len(t) >= 8 && t[2] == ':' && t[5] == ':' { // as nearly always
		s.hour, s.minute = pair(t, 0), pair(t, 3)
		s.need(s.hour+s.minute < notPair)
		s.at += 6
		s.seconds()
	} else {
		s.hour = s.number(1, 2)
		s.need(s.take(':'))
		if s.minute = s.number(2, 2); s.take(':') {
			s.seconds()
		}
	}
	s.afterClock()
}

func (s *scanner) afterClock() {
	if s.at == len(s.text) {
		return
	}
	s.spaces()
	if hours, ok := s.half(); ok {
		s.addHalf(hours)
		s.spaces()
	}
	if s.zone(); s.zoned && s.peek(0) == ' ' && isLetter(s.peek(1)) {
		s.at++
		s.word() // the offset's name, as Go prints it
	}
}

// compact reads 20060102 and 20060102T150405Z, with or without the T.
func (s *scanner) compact() {
	s.year, s.month, s.day = s.number(4, 4), s.number(2, 2), s.number(2, 2)
	if s.take('T') || isDigit(s.peek(0)) {
		if s.hour, s.minute = s.number(2, 2), s.number(2, 2); isDigit(s.peek(0)) {
			s.seconds()
		}
		s.afterClock()
	}
}

// epoch reads a count since 1970, whose size tells its unit.
func (s *scanner) epoch(digits int) {
	if digits == 1 && strings.ContainsAny(s.text, "eE") {
		s.scientific()
		return
	}
	s.count(unitOf(digits))
}

// scientific reads a count such as 1.7e+09, as some JSON encoders write it.
func (s *scanner) scientific() {
	text := strings.Trim(s.text, padding)
	mantissa, exponent, _ := strings.Cut(text, "e")
	if exponent == "" {
		mantissa, exponent, _ = strings.Cut(text, "E")
	}
	e := scanner{text: strings.TrimPrefix(exponent, "+")}
	shift := e.number(1, 2)
	m := scanner{text: mantissa}
	first := m.number(1, 1)
	m.take('.')
	decimals := mantissa[m.at:]
	if s.need(e.fault == fine && m.fault == fine && e.at == len(e.text) && shift < 19 && m.digits() == len(decimals)); s.fault != fine {
		return
	}
	// The digits are moved, not multiplied, so that none is rounded.
	whole := scanner{text: decimals}
	n := uint64(first)
	for range shift {
		n = n*10 + uint64(whole.number(0, 1))
	}
	s.nanos, _ = fraction(decimals, whole.at)
	s.at = len(s.text)
	s.setCount(n, unitOf(shift+1))
}

// unitOf returns how many make a second, in a count since 1970 of so many digits.
func unitOf(digits int) int { return powers[min(max(digits-9, 0)/3, 3)*3] }
