package timestamp

import "time"

const noYear = -1

// A civil time is what a text says.
type civil struct {
	year, month, day     int
	hour, minute, second int
	nanos                int
	yearDay              int // in place of month and day, if not 0

	zoned    bool
	offset   int    // in seconds east, if zoned
	zoneName string // if not zoned

	counted bool  // the text is a count of
	unix    int64 // seconds
}

// wall returns the seconds since 1970 on the wall clock. A date without a year
// is put close to near.
func (c *civil) wall(near int64) (int64, fault) {
	if c.counted {
		if c.unix >= daysTo(maxYear+1, 1, 1)*day {
			return 0, outOfRange
		}
		return c.unix, fine
	}
	// A leap second counts as the next minute's first, and 24:00 as the next day.
	clock := int64(c.hour*3600 + c.minute*60 + c.second)
	if c.hour > 23 && clock != day || c.minute > 59 || c.second > 60 {
		return 0, impossible
	}
	year := c.year
	if year == noYear {
		year = c.yearNear(near - clock)
	}
	days, exists := c.in(year)
	switch {
	case !exists:
		return 0, impossible
	case year < minYear || year > maxYear:
		return 0, outOfRange
	}
	return days*day + clock, fine
}

// yearNear returns the year that puts the date within half a year of near. For
// a leap day there may be none, and then it is the last leap year.
func (c *civil) yearNear(near int64) int {
	latest := time.Unix(near, 0).UTC().Year() + 1
	for year := latest; year > latest-10; year-- {
		days, exists := c.in(year)
		if !exists {
			continue
		}
		before, common := c.in(year - 1)
		if ahead := days*day - near; common && ahead < near-before*day || !common && ahead <= halfYear {
			return year
		}
	}
	return latest
}

var monthDays = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// in returns the days from 1970 to the date in a year.
func (c *civil) in(year int) (days int64, exists bool) {
	if c.yearDay != 0 {
		return daysTo(year, 1, c.yearDay), c.yearDay <= 365 || c.yearDay == 366 && leap(year)
	}
	if c.month < 1 || c.month > 12 || c.day < 1 {
		return 0, false
	}
	return daysTo(year, c.month, c.day), c.day <= monthDays[c.month] || c.month == 2 && c.day == 29 && leap(year)
}

func leap(year int) bool { return year%4 == 0 && (year%100 != 0 || year%400 == 0) }

// daysTo counts in years that start in March, so that the leap day comes last.
func daysTo(year, month, day int) int64 {
	y, m := uint32(year), uint32(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - 719469
}
