package timestamp_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tallymill/tallymill/mapper/timestamp"
)

func reader(t testing.TB, c timestamp.Config, near string) *timestamp.Reader {
	t.Helper()
	clock, err := timestamp.New(c)
	if err != nil {
		t.Fatal(err)
	}
	r := clock.NewReader()
	at, _ := time.Parse(time.DateOnly, near)
	r.Begin(at)
	return r
}

// read returns a time in UTC, or why there is none.
func read(r *timestamp.Reader, text string) string {
	if nanos, ok := r.Read(text); ok {
		return time.Unix(0, nanos).UTC().Format("2006-01-02 15:04:05.999999999")
	}
	return r.Explain(text)
}

var spellings = map[string][]string{
	"2024-03-05 14:07:09": {
		"2024-03-05T14:07:09Z", "2024-03-05t14:07:09z", "2024-03-05 14:07:09", "2024/03/05 14:07:09", "2024.03.05 14:07:09",
		"2024-3-5 14:07:09", "2024-03-05T15:07:09+01:00", "2024-03-05T08:37:09-0530", "2024-03-05 16:07:09+02",
		"2024-03-05 15:07:09 +0100 CET", "2024-03-05 14:07:09 UTC", " [2024-03-05 14:07:09] ", "2024-Mar-05 14:07:09",
		"05/Mar/2024:07:07:09 -0700", "[05/MAR/2024:14:07:09 +0000]", "05-Mar-2024 14:07:09", "5 March 2024 14:07:09",
		"Mar  5 14:07:09", "Mar 05 14:07:09", "Tue Mar  5 14:07:09", "Tue Mar  5 14:07:09 2024", "Tue Mar  5 15:07:09 CET 2024",
		"Tue Mar 05 09:07:09 -0500 2024", "Tue Mar 05 2024 15:07:09 GMT+0100", "Mar 5, 2024 2:07:09 PM", "5 Mar 14:07:09",
		"Tue, 05 Mar 2024 14:07:09 GMT", "Tuesday, 05 Mar 2024 06:07:09 PST", "20240305T140709Z", "20240305140709",
		"1709647629", "1709647629000", "1709647629000000", "1709647629000000000", "1.709647629e+09", "1.709647629E12",
	},
	"2024-03-05 14:07:09.25": {
		"2024-03-05 14:07:09,250", "2024-03-05T14:07:09.250000000001Z", "Tue Mar 05 14:07:09.250000 2024",
		"1709647629.25", "1709647629250", "1709647629250.0", "1709647629250000", "1.70964762925e9",
	},
	"2024-03-05 14:07:09.0005": {"1709647629000.5"},
	"2024-03-05 14:07:00":      {"2024-03-05 14:07", "202403051407"},
	"2024-03-05 00:00:00":      {"2024-03-05", "2024/3/5", "20240305", "March 5, 2024", "5 Mar 2024", "2024-03-04T24:00:00", "2024-03-04T23:59:60Z", "Mar 5 2024 12:00:00 am"},
	"1970-01-01 00:01:00":      {"60"},
	"--time-format, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'": {"05/03/2024 14:07:09", "25/03/2024 14:07:09"},
	"--time-format, such as '%d.%m.%y' or '%m.%d.%y'":                   {"05.03.24"},
	"not a date and time that exists":                                   {"2023-02-29", "2024-13-01", "2024-04-31", "2024-03-05 25:00:00", "Feb 30 00:00:00"},
	"not within the years":                                              {"0001-01-01T00:00:00Z", "9999-12-31", "99999999999", "9999999999999999999"},
	"give --zone":                                                       {"2024-03-05 14:07:09 CST"},
	"the time is empty":                                                 {"", " "},
	"describe it with --time-format":                                    {"-", "soon", "14:07:09", "2024-03", "2024-03-05T", "2024-03-05T14:07:09+25:00", "-5", "Mar 2024", "05/Mzr/2024:14:07:09 +0000", "05/Mar/20x4:14:07:09 +0000", "05/Mar/2024:14:07:09 +00x0", "05-Mar-24 14:07:09"},
}

func TestSpellings(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			got := read(reader(t, timestamp.Config{}, "2024-01-01"), text)
			if isTime := want[0] == '1' || want[0] == '2'; got != want && (isTime || !strings.Contains(got, want)) {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestFormats(t *testing.T) {
	for _, tc := range []struct{ format, text, want string }{
		{"%d/%m/%Y %H:%M:%S", "05/03/2024 14:07:09", "2024-03-05 14:07:09"},
		{"%D %I:%M %p", "3/5/24 2:07 pm", "2024-03-05 14:07:00"},
		{"%F %T", "2024-03-05  14:07:09,5", "2024-03-05 14:07:09.5"},
		{"%y%m%d %H%M%S", "690305 140709", "1969-03-05 14:07:09"},
		{"%m%d %T.%6N", "0305 14:07:09.000123", "2024-03-05 14:07:09.000123"},
		{"%Y%m%d%H%M%S%L", "20240305140709250", "2024-03-05 14:07:09.25"},
		{"%Y-%j %R%:z", "2024-065 14:07+01:00", "2024-03-05 13:07:00"},
		{"%Y年%-m月%-d日", "2024年3月5日", "2024-03-05 00:00:00"},
		{"%A, %B %e 100%%", "Tuesday, March  5 100%", "2024-03-05 00:00:00"},
		{"%s", "20240305.5", "1970-08-23 06:18:25.5"},
		{"%s.%f", "1709647629.25", "2024-03-05 14:07:09.25"},
		{"%d/%m/%Y", "05/03/2024 14:07", `"05/03/2024 14:07" does not fit the time format "%d/%m/%Y"`},
	} {
		if got := read(reader(t, timestamp.Config{Format: tc.format}, "2024-01-01"), tc.text); got != tc.want {
			t.Errorf("%q as %q: got %s, want %s", tc.text, tc.format, got, tc.want)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for want, c := range map[string]timestamp.Config{
		`unknown directive "%Q"`: {Format: "%F %Q"},
		"middle of a directive":  {Format: "%F %"},
		"as for strftime":        {Format: "yyyy-MM-dd"},
		"%M the minute":          {Format: "%Y-%m-%d %H:%m"},
		"%S is the second":       {Format: "%F %H:%M:%s"},
		"add %p":                 {Format: "%F %I:%M"},
		`named "Berlin"`:         {Zone: "Berlin"},
		`named "Local"`:          {Zone: "Local"},
		"not 24":                 {Year: 24},
	} {
		if _, err := timestamp.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", c, err, want)
		}
	}
}

func TestZones(t *testing.T) {
	for _, tc := range []struct{ zone, text, want string }{
		{"Europe/Berlin", "2024-03-31 01:59:59", "2024-03-31 00:59:59"},
		{"Europe/Berlin", "2024-03-31 02:30:00", "2024-03-31 01:30:00"}, // skipped
		{"Europe/Berlin", "2024-03-31 03:00:00", "2024-03-31 01:00:00"},
		{"Europe/Berlin", "2024-10-27 02:30:00", "2024-10-27 00:30:00"}, // repeated
		{"Europe/Berlin", "2024-10-27 03:00:00", "2024-10-27 02:00:00"},
		{"Europe/Berlin", "2024-10-27 02:30:00 CET", "2024-10-27 01:30:00"},
		{"Europe/Berlin", "2024-10-27T02:30:00Z", "2024-10-27 02:30:00"},
		{"Europe/Berlin", "1709647629", "2024-03-05 14:07:09"},
		{"America/New_York", "2024-03-10 02:30:00", "2024-03-10 07:30:00"},
		{"America/New_York", "2024-11-03 01:30:00", "2024-11-03 05:30:00"},
		{"Asia/Shanghai", "2024-03-05 08:00:00 CST", "2024-03-05 00:00:00"},
		{"America/Chicago", "2024-03-05 08:00:00 CST", "2024-03-05 14:00:00"},
		{"+05:30", "2024-03-05 05:30:00", "2024-03-05 00:00:00"},
	} {
		if got := read(reader(t, timestamp.Config{Zone: tc.zone}, ""), tc.text); got != tc.want {
			t.Errorf("%s in %s: got %s, want %s", tc.text, tc.zone, got, tc.want)
		}
	}
}

func TestDatesWithoutAYear(t *testing.T) {
	for _, tc := range []struct {
		written     string
		year        int
		texts, want string
	}{
		{"2027-01-01", 0, "Dec 31 23:59:59|Jan  1 00:00:01|Dec 31 23:59:58", "2026 2027 2026"},
		{"2026-12-31", 0, "Jan  1 00:00:01", "2027"},
		{"2027-01-04", 0, "Feb  1 00:00:00|Jul  1 00:00:00|Dec  1 00:00:00|Jan  3 00:00:00", "2026 2026 2026 2027"},
		{"2027-03-05", 0, "Feb 29 12:00:00|Mar  1 00:00:00", "2024 2024"},
		{"2028-03-05", 0, "Feb 28 12:00:00|Feb 29 12:00:00|Mar  1 00:00:00", "2028 2028 2028"},
		{"2029-02-20", 0, "Mar  1 00:00:00", "2028"},
		{"2027-01-04", 2013, "Dec 31 23:59:59|Jan  1 00:00:00", "2013 2014"},
		{"2027-01-04", 2012, "Jan  1 00:00:00", "2012"},
		{"2027-01-04", 2013, "Jan  1 00:00:00", "2013"},
		{"2027-01-04", 0, "2013-12-31|Jan  1 00:00:00", "2013 2014"},
	} {
		for _, zone := range []string{"UTC", "America/Los_Angeles", "Australia/Sydney"} {
			clock, _ := timestamp.New(timestamp.Config{Year: tc.year, Zone: zone})
			written, _ := time.Parse(time.DateOnly, tc.written)
			place, _ := time.LoadLocation(zone)
			r := clock.NewReader()
			r.Begin(clock.Start(written))
			var years []string
			for text := range strings.SplitSeq(tc.texts, "|") {
				nanos, _ := r.Read(text)
				years = append(years, time.Unix(0, nanos).In(place).Format("2006"))
			}
			if got := strings.Join(years, " "); got != tc.want {
				t.Errorf("%+v in %s: got %s", tc, zone, got)
			}
		}
	}
}

const commonLog = "02/Jan/2006:15:04:05 -0700"

func TestAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe"} {
		place, _ := time.LoadLocation(zone)
		for _, layout := range []string{time.RFC3339Nano, commonLog, time.RFC1123Z, time.ANSIC, "2006-01-02 15:04:05,000"} {
			r, at := reader(t, timestamp.Config{Zone: zone}, ""), time.Date(1975, 1, 1, 0, 0, 0, 0, place)
			for range 5000 {
				at = at.Add(time.Duration(random.Int64N(1 << (20 + random.IntN(36)))))
				text := at.Format(layout)
				want, _ := time.ParseInLocation(layout, text, place)
				nanos, ok := r.Read(text)
				// The library takes either side of a repeated hour; ours is the first.
				if got := time.Unix(0, nanos).In(place); !ok || got.Format(layout) != text || got.After(want) {
					t.Fatalf("%s in %s: got %v, want %v", text, zone, got, want)
				}
			}
		}
	}
}

func TestReadDoesNotAllocate(t *testing.T) {
	r := reader(t, timestamp.Config{Zone: "Europe/Berlin"}, "2024-01-01")
	if n := testing.AllocsPerRun(5, func() {
		for _, texts := range spellings {
			for _, text := range texts {
				r.Read(text)
			}
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzRead(f *testing.F) {
	for _, texts := range spellings {
		f.Add("", texts[0], texts[len(texts)-1])
	}
	f.Add("", "2024-03-05T14:07:09.123Z", "2024-03-05T14:07:19.124Z")
	f.Add("%d.%m.%Y %T%z", "05.03.2024 14:07:09+01", "05.03.2024 14:07:10+01")
	f.Fuzz(func(t *testing.T, format, first, second string) {
		clock, err := timestamp.New(timestamp.Config{Format: format, Year: 2024})
		if err != nil {
			return
		}
		warm, cold := clock.NewReader(), clock.NewReader()
		if nanos, ok := warm.Read(first); ok {
			if want, err := time.Parse(time.RFC3339Nano, first); err == nil && format == "" && want.UnixNano() != nanos {
				t.Errorf("%q: got %d, want %v", first, nanos, want)
			}
		}
		got, want := read(warm, second), read(cold, second)
		if got != want && !cold.Yearless() && !warm.Yearless() && strings.HasPrefix(got, `"`) == strings.HasPrefix(want, `"`) {
			t.Errorf("%q is %s after %q, but %s by itself", second, got, first, want)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, layout := range map[string]string{"common": commonLog, "rfc3339": "2006-01-02T15:04:05.000Z07:00", "syslog": time.Stamp} {
		for pace, step := range map[string]time.Duration{"same": 0, "close": 1001 * time.Millisecond, "far": 1000 * time.Second} {
			b.Run(name+"/"+pace, func(b *testing.B) {
				var texts [1024]string
				for i := range texts {
					texts[i] = time.Unix(1709647629, 0).Add(time.Duration(i) * step).Format(layout)
				}
				r := reader(b, timestamp.Config{}, "2024-01-01")
				for i := 0; b.Loop(); i++ {
					r.Read(texts[i%len(texts)])
				}
			})
		}
	}
}
