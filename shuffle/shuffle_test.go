package shuffle_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/tallymill/tallymill/shuffle"
)

func TestPartitionIsTheHashModuloTheCount(t *testing.T) {
	for partitions := 1; partitions <= 256; partitions++ {
		// The first is the published hash of no bytes.
		for key, hash := range map[string]uint64{"": 0x2d06800538d394c2, "hello": xxh3.HashString("hello"), "世界": xxh3.HashString("世界")} {
			if got, want := shuffle.Partition(key, partitions), int(hash%uint64(partitions)); got != want {
				t.Errorf("Partition(%q, %d) = %d, want %d", key, partitions, got, want)
			}
		}
	}
}

func read(message []byte) (records []string, err error) {
	err = shuffle.Read(message, func(b shuffle.Batch) error {
		for range b.Len {
			key, err := b.Text()
			if err != nil {
				return err
			}
			n, err := b.DecodeInt64()
			if err != nil {
				return err
			}
			records = append(records, fmt.Sprintln(b.Table, key, n))
		}
		return nil
	})
	return records, err
}

func FuzzRecordsComeBack(f *testing.F) {
	f.Add("", uint16(0))
	f.Add("a,,\xff,"+strings.Repeat("k", 300), uint16(8000))
	f.Add(strings.Repeat("k", 70_000), uint16(5))
	f.Fuzz(func(t *testing.T, text string, count uint16) {
		var w shuffle.Writer
		keys := strings.Split(text, ",")
		for range 2 { // a writer can be used again
			var want []string
			for i := range min(int(count), 4<<20/(len(keys[0])+1)) {
				table, key := fmt.Sprint("table", i/5000), keys[i%len(keys)]
				if err := w.Record(table, key).EncodeInt(int64(-i)); err != nil {
					t.Fatal(err)
				}
				want = append(want, fmt.Sprintln(table, key, -i))
			}
			message := bytes.Join(w.Batches(), nil)
			if got, err := read(message); err != nil || !slices.Equal(got, want) {
				t.Fatalf("read %d records (%v), which differ from the %d written", len(got), err, len(want))
			}
			if _, err := read(message[:max(len(message)-1, 0)]); err == nil && len(want) > 0 {
				t.Fatal("a message that was cut short gave no error")
			}
		}
	})
}

func FuzzReadAnyBytes(f *testing.F) {
	for _, message := range []string{"\x92\xa1t\x81\xa1k\x01", "\x92\xa1t\xdf\xff\xff\xff\xff", "\x92\xdb\xff\xff\xff\xff", "\x93", "\xc0", "\x92\xc0\xc0"} {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		records, err := read(message)
		if 2*len(records) > len(message) || err == nil && len(message) > 0 && len(message) < 3 {
			t.Errorf("%x gave %d records (%v)", message, len(records), err)
		}
	})
}
