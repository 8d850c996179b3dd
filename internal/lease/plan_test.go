package lease

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// claims reads a list such as "a:01 b-:2 c:", in which - is a member that is leaving.
func claims(list string) (all []claim) {
	for field := range strings.FieldsSeq(list) {
		id, digits, _ := strings.Cut(field, ":")
		c := claim{ID: id[:1], Leaving: len(id) > 1}
		for _, d := range digits {
			c.Holds = append(c.Holds, int(d-'0'))
		}
		all = append(all, c)
	}
	return all
}

// step lets every member act on its plan, and counts the units that are taken up.
func step(all []claim, units int) (next []claim, taken int) {
	for _, c := range all {
		mine := slices.Sorted(slices.Values(plan(c.ID, all, units)))
		for _, unit := range mine {
			if !slices.Contains(c.Holds, unit) {
				taken++
			}
		}
		next = append(next, claim{ID: c.ID, Holds: mine, Leaving: c.Leaving})
	}
	return next, taken
}

func TestPlan(t *testing.T) {
	for _, tc := range []struct{ name, before, want string }{
		{"a lone member takes all", "a:", "a:0123"},
		{"free units are shared", "a: b:", "a:01 b:23"},
		{"an even load stays put", "a:13 b:02", "a:13 b:02"},
		{"the larger share stays with its holder", "a:0 b:1 c:23", "a:0 b:1 c:23"},
		{"a newcomer waits until the holder lets go", "a: b:0123", "a: b:01"},
		{"and then takes over", "a: b:01", "a:23 b:01"},
		{"a leaver's units wait for it too", "a-:01 b:23", "a-: b:23"},
		{"a unit that is held twice goes to one", "b:012 a:23", "b:01 a:23"},
		{"a spare member stands by", "a: b:0 c:1 d:2 e:3", "a: b:0 c:1 d:2 e:3"},
		{"a unit that does not exist is ignored", "a:9", "a:0123"},
	} {
		if got, _ := step(claims(tc.before), 4); fmt.Sprint(got) != fmt.Sprint(claims(tc.want)) {
			t.Errorf("%s: %s gives %v, want %s", tc.name, tc.before, got, tc.want)
		}
	}
}

func TestPlansSettleEvenlyWithFewMoves(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		units, all := 1+random.IntN(20), make([]claim, 1+random.IntN(7))
		for i := range all {
			all[i].ID = fmt.Sprint(random.Uint64())
		}
		doubled := seed%2 == 0
		for unit := range units {
			for _, i := range random.Perm(len(all))[:min(random.IntN(map[bool]int{false: 2, true: 3}[doubled]), len(all))] {
				all[i].Holds = append(all[i].Holds, unit)
			}
		}
		// The fewest moves leave each member, largest first, as much as its share allows.
		slices.SortFunc(all, func(a, b claim) int { return len(b.Holds) - len(a.Holds) })
		fewest := units
		for rank, c := range all {
			share := units / len(all)
			if rank < units%len(all) {
				share++
			}
			fewest -= min(len(c.Holds), share)
		}

		released, first := step(all, units)
		settled, second := step(released, units)
		var held []int
		for _, c := range settled {
			if held = append(held, c.Holds...); len(c.Holds) < units/len(all) || len(c.Holds) > units/len(all)+1 {
				t.Fatalf("seed %d: %v is not even", seed, settled)
			}
		}
		if slices.Sort(held); len(held) != units || len(slices.Compact(held)) != units {
			t.Fatalf("seed %d: %v does not hold each of %d units once", seed, settled, units)
		}
		if again, _ := step(settled, units); fmt.Sprint(again) != fmt.Sprint(settled) {
			t.Fatalf("seed %d: %v goes on to %v", seed, settled, again)
		}
		if first+second > units || !doubled && first+second != fewest {
			t.Fatalf("seed %d: %v takes %d moves, want %d", seed, all, first+second, fewest)
		}
	}
}
