package lease

import (
	"cmp"
	"slices"
	"strings"
)

// A claim is what a member says of itself in each heartbeat.
type claim struct {
	ID      string `msgpack:"id"`
	Holds   []int  `msgpack:"holds"` // including those that it is giving up
	Joining bool   `msgpack:"-"`     // still listening for the others
	Leaving bool   `msgpack:"leaving"`
}

// plan says which units a member should hold. Members that have heard the same
// claims agree. A unit moves only to even out the load, and only once its
// holder has let go, so that the next one starts from a fresh snapshot.
func plan(self string, claims []claim, units int) (mine []int) {
	claims = slices.Clone(claims)
	slices.SortFunc(claims, func(a, b claim) int { return strings.Compare(a.ID, b.ID) })
	taken := make([]bool, units)
	for i, c := range claims {
		claims[i].Holds = nil
		for _, unit := range c.Holds {
			if unit >= 0 && unit < units && !taken[unit] {
				taken[unit], claims[i].Holds = true, append(claims[i].Holds, unit)
			}
		}
	}
	claims = slices.DeleteFunc(claims, func(c claim) bool { return c.Leaving })
	// Those who hold most get the larger shares.
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(len(b.Holds), len(a.Holds)) })
	for rank, c := range claims {
		share := (units + len(claims) - 1 - rank) / len(claims)
		holds := c.Holds[:min(len(c.Holds), share)]
		for unit := 0; unit < units && len(holds) < share; unit++ {
			if !taken[unit] {
				taken[unit], holds = true, append(holds, unit)
			}
		}
		if c.ID == self {
			return holds
		}
	}
	return nil
}
