package reducer

// A tournament merges sorted cursors with one comparison for each level of a
// tree, half as many as a heap needs.
type tournament struct {
	cursors []*cursor
	// losers[0] is the winner, and losers[n] lost the match between the
	// winners below node n. Cursor i is leaf len(cursors)+i.
	losers []int
}

func newTournament(cursors []*cursor) *tournament {
	t := &tournament{cursors, make([]int, len(cursors))}
	t.losers[0] = t.play(1)
	return t
}

// play plays the matches below a node, and returns their winner.
func (t *tournament) play(node int) int {
	if node >= len(t.cursors) {
		return node - len(t.cursors)
	}
	winner, loser := t.play(2*node), t.play(2*node+1)
	if t.cursors[loser].before(t.cursors[winner]) {
		winner, loser = loser, winner
	}
	t.losers[node] = loser
	return winner
}

func (t *tournament) winner() *cursor { return t.cursors[t.losers[0]] }

// take appends the next rows, until there are n.
func (t *tournament) take(rows []row, n int) ([]row, error) {
	for c := t.winner(); !c.done && len(rows) < n; c = t.replay() {
		rows = append(rows, row{c.key, c.value})
		if err := c.advance(); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// replay returns the new winner, after the last one has advanced.
func (t *tournament) replay() *cursor {
	winner := t.losers[0]
	for node := (len(t.cursors) + winner) / 2; node > 0; node /= 2 {
		rival := t.losers[node]
		// Swapping by arithmetic avoids a branch that is taken at random.
		swap := 0
		if t.cursors[rival].before(t.cursors[winner]) {
			swap = rival ^ winner
		}
		t.losers[node], winner = rival^swap, winner^swap
	}
	t.losers[0] = winner
	return t.cursors[winner]
}

func (c *cursor) before(other *cursor) bool {
	if c.prefix != other.prefix {
		return c.prefix < other.prefix
	}
	return !c.done && (other.done || c.key < other.key)
}
