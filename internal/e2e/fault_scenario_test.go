//go:build faults

package e2e

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// A scenario is a job, with a plain way to work out its answer.
type scenario struct {
	name     string
	job      string            // the JOB argument
	files    map[string]string // that it needs
	tables   []tableShape
	newModel func() model
}

type tableShape struct {
	name         string
	keys, values []string // the columns
	rising       string   // the column that never falls
}

// A model makes up input, and counts it in memory.
type model interface {
	// event returns one or more whole lines, which are written together.
	event(random *rand.Rand) string
	// rows maps each row's keys to its values, both with tabs between.
	rows(table string) map[string]string
	// counters maps a group, a tab and a name to a total that never falls.
	counters() map[string]int64
}

// scenarios are what TestFaults runs.
var scenarios = []scenario{wordScenario(3000)}

// wordScenario counts words, of which one is on nine lines in ten.
func wordScenario(vocabulary int) scenario {
	return scenario{
		name: "wordcount", job: "wordcount",
		tables: []tableShape{{name: "wordcount", keys: []string{"word"}, values: []string{"value"}, rising: "value"}},
		newModel: func() model {
			return &wordModel{vocabulary: vocabulary, words: map[string]int64{}, totals: map[string]int64{}}
		},
	}
}

type wordModel struct {
	vocabulary    int
	words, totals map[string]int64
}

func (m *wordModel) event(random *rand.Rand) string {
	var words []string
	if random.IntN(10) > 0 {
		words = append(words, "hot")
	}
	for range 1 + random.IntN(5) {
		words = append(words, "w"+strconv.Itoa(random.IntN(m.vocabulary)))
	}
	for _, word := range words {
		m.words[word]++
	}
	m.totals["Lines\tread"]++
	m.totals["Lines\tmapped"]++
	m.totals["Framework\tMAP_OUTPUT_RECORDS"] += int64(len(words))
	return strings.Join(words, " ") + "\n"
}

func (m *wordModel) rows(string) map[string]string {
	rows := make(map[string]string, len(m.words))
	for word, n := range m.words {
		rows[word] = strconv.FormatInt(n, 10)
	}
	return rows
}

func (m *wordModel) counters() map[string]int64 { return m.totals }
