package timestamp

import (
	"fmt"
	"strings"
)

// A layout is a strftime format, taken apart.
type layout []step

// A step is a directive, or else a byte that stands for itself.
type step struct{ directive, literal byte }

const directives = "YymdebBhjaAHkIlMSfLNpPzZs"

var shorthands = map[byte]string{'F': "%Y-%m-%d", 'T': "%H:%M:%S", 'D': "%m/%d/%y", 'R': "%H:%M", 't': " ", 'n': " "}

func compile(format string) (layout, error) {
	var l layout
	for rest := format; rest != ""; {
		c := rest[0]
		if rest = rest[1:]; c != '%' {
			l = append(l, step{literal: c})
			continue
		}
		// Padding and widths, as in %-d, %:z and %3N, make no difference to reading.
		if rest = strings.TrimLeft(rest, "-_:0123456789"); rest == "" {
			return nil, fmt.Errorf("the time format %q ends in the middle of a directive; write %%%% for a percent sign", format)
		}
		switch c, rest = rest[0], rest[1:]; {
		case c == '%':
			l = append(l, step{literal: c})
		case shorthands[c] != "":
			rest = shorthands[c] + rest
		case strings.IndexByte(directives, c) >= 0:
			l = append(l, step{directive: c})
		default:
			return nil, fmt.Errorf("the time format %q has the unknown directive %q; use %%%s", format, "%"+string(rune(c)), strings.Join(strings.Split(directives+"FTDR", ""), " %"))
		}
	}
	switch {
	case l.count("mbBh") > 1 || l.count("M") > 1 || l.count("S") > 1:
		return nil, fmt.Errorf("the time format %q has a part twice; %%m is the month and %%M the minute", format)
	case l.count("s") > 0 && l.count("YymdebBhjHkIlMSpP") > 0:
		return nil, fmt.Errorf("the time format %q has both a date and %%s, the seconds since 1970; %%S is the second of a minute", format)
	case l.count("mbBhjs") == 0:
		return nil, fmt.Errorf("the time format %q has no month; write it as for strftime, such as '%%Y-%%m-%%d %%H:%%M:%%S'", format)
	case l.count("Il") > 0 && l.count("pP") == 0:
		return nil, fmt.Errorf("the time format %q has a 12-hour clock without AM or PM; add %%p, or use %%H", format)
	}
	return l, nil
}

func (l layout) count(directives string) (n int) {
	for _, s := range l {
		if strings.IndexByte(directives, s.directive) >= 0 {
			n++
		}
	}
	return n
}

// follow reads a time that has a layout.
func (s *scanner) follow(l layout) {
	half, halved := 0, false
	s.day = 1
	s.spaces()
	for i, step := range l {
		switch step.directive {
		case 0:
			if step.literal != ' ' && step.literal != '\t' {
				s.need(s.take(step.literal))
				continue
			}
			s.spaces()
		case 'p', 'P':
			half, halved = s.half()
			s.need(halved)
		case 'S', 's':
			s.secondsBefore(step.directive, l[i+1:])
		default:
			s.directive(step.directive)
		}
	}
	if halved {
		s.addHalf(half)
	}
	s.spaces()
	s.need(s.at == len(s.text))
}

// secondsBefore reads seconds, with their fraction unless the rest of the
// layout goes on to that.
func (s *scanner) secondsBefore(directive byte, rest layout) {
	spelt := len(rest) > 0 && (rest[0].literal == '.' || rest[0].literal == ',') || rest.count("fLN") > 0
	switch {
	case directive == 's' && spelt:
		s.setCount(uint64(s.number(1, 10)), 1)
	case directive == 's':
		s.count(1)
	case spelt || s.digits() < 2:
		s.second = s.number(1, 2)
	default:
		s.seconds()
	}
}

func (s *scanner) directive(d byte) {
	switch d {
	case 'Y':
		s.year = s.number(4, 4)
	case 'y':
		s.year = 1969 + (s.number(2, 2)+31)%100 // as POSIX has it
	case 'm':
		s.month = s.number(1, 2)
	case 'b', 'B', 'h':
		s.monthName()
	case 'd', 'e':
		s.spaces()
		s.day = s.number(1, 2)
	case 'j':
		s.yearDay = s.number(1, 3)
		s.need(s.yearDay > 0)
	case 'a', 'A':
		s.need(s.weekday())
	case 'H', 'k', 'I', 'l':
		s.spaces()
		s.hour = s.number(1, 2)
	case 'M':
		s.minute = s.number(1, 2)
	case 'f', 'L', 'N':
		s.need(isDigit(s.peek(0)))
		s.nanos, s.at = fraction(s.text, s.at)
		s.secondAt = 0
	case 'z', 'Z':
		start := s.at
		s.zone()
		s.need(s.at > start)
	}
}
