package expr

import "testing"

var hotConditions = []string{
	`status >= 500`, `method == "GET"`, `status in [200, 304, 500..599]`, `method in ["PUT", "GET"]`,
	`bytes > 0 or count < len`, `(none ?? 1) * took / 2 > 0`, `target contains "png"`,
	`substr(before(target, "?"), 2, 3) == split(target, "/", 2)`,
	`cidr(ip, "10.0.0.0/8")`, `cidr(peer, "::1") or cidr(mapped, "::1") or cidr(bytes, "::1") or cidr(none, "::1")`,
	`status > 0 and target matches "png|jpg"`,
}

func condition(t testing.TB, source string) func(row) bool {
	holds, err := mustCompile(t, source).Bool()
	if err != nil {
		t.Fatal(err)
	}
	return holds
}

func TestConditionsDoNotAllocate(t *testing.T) {
	r := sampleRow()
	for _, source := range hotConditions {
		holds := condition(t, source)
		if n := testing.AllocsPerRun(1000, func() { holds(r) }); n > 0 {
			t.Errorf("%s allocates %v times", source, n)
		}
	}
}

func BenchmarkConditions(b *testing.B) {
	r := sampleRow()
	for _, source := range hotConditions {
		holds := condition(b, source)
		b.Run(source, func(b *testing.B) {
			for b.Loop() {
				holds(r)
			}
		})
	}
}
