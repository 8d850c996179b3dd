package main

import (
	"bufio"
	"crypto/md5"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A reading turns a small output into what all sides must agree on, and the
// estimates in it, if any.
type reading func(rows [][]string, side string) (exact [][]string, estimates []estimate)

// An estimate is a value that may be off by a share of the baseline's.
type estimate struct {
	name             string
	value, tolerance float64
}

func (r reading) read(path, side string) (answer, []estimate, error) {
	f, err := os.Open(path)
	if err != nil {
		return answer{}, nil, err
	}
	defer f.Close()
	var rows [][]string
	scanner := bufio.NewScanner(f)
	for scanner.Scan() {
		rows = append(rows, strings.Split(scanner.Text(), "\t"))
	}
	rows, estimates := r(rows, side)
	hash := md5.New()
	for _, row := range rows {
		fmt.Fprintln(hash, strings.Join(row, "\t"))
	}
	return answer{len(rows), [md5.Size]byte(hash.Sum(nil))}, estimates, scanner.Err()
}

// number gives NaN, which agrees with nothing, for what is no number.
func number(text string) float64 {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		return n
	}
	return math.NaN()
}

func whole(n float64) string { return strconv.FormatFloat(n, 'f', 0, 64) }

// withEstimates reads W4. A distinct count may be off by four standard errors.
func withEstimates(rows [][]string, _ string) (exact [][]string, estimates []estimate) {
	for _, row := range rows {
		exact = append(exact, append(row[:3:3], fmt.Sprintf("%.3f", number(row[3]))))
		estimates = append(estimates, estimate{"p99", number(row[4]), 0.01}, estimate{"distinct", number(row[5]), 0.032})
	}
	return exact, estimates
}

// lastTwoColumns drops the group from our counters.
func lastTwoColumns(rows [][]string, _ string) (exact [][]string, _ []estimate) {
	for _, row := range rows {
		exact = append(exact, row[len(row)-2:])
	}
	return exact, nil
}

// acrossWindows adds up the requests and bytes of each status.
func acrossWindows(rows [][]string, _ string) (exact [][]string, _ []estimate) {
	sums := map[string][2]float64{}
	for _, row := range rows {
		row = row[len(row)-3:]
		sums[row[0]] = [2]float64{sums[row[0]][0] + number(row[1]), sums[row[0]][1] + number(row[2])}
	}
	return pairs(sums), nil
}

func pairs(sums map[string][2]float64) (rows [][]string) {
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		rows = append(rows, []string{key, whole(sums[key][0]), whole(sums[key][1])})
	}
	return rows
}

var accessMetric = regexp.MustCompile(`^(requests|bytes)\{path="(.*)",status="(\d+)"\} (.*)$`)

// fromMetrics reads W3, which mtail writes for Prometheus.
func fromMetrics(rows [][]string, side string) ([][]string, []estimate) {
	if side != mtail {
		return rows, nil
	}
	sums := map[string][2]float64{}
	for _, row := range rows {
		if m := accessMetric.FindStringSubmatch(row[0]); m != nil {
			key := m[3] + "\t" + m[2]
			sum := sums[key]
			sum[slices.Index([]string{"requests", "bytes"}, m[1])] = number(m[4])
			sums[key] = sum
		}
	}
	return pairs(sums), nil
}

// worstErrors returns the largest error of each kind of estimate, and whether
// all are within their tolerance.
func worstErrors(got, want []estimate) (worst map[string]float64, ok bool) {
	worst, ok = map[string]float64{}, len(got) == len(want)
	for i := 0; i < min(len(got), len(want)); i++ {
		off := math.Abs(got[i].value/want[i].value - 1)
		worst[got[i].name], ok = max(worst[got[i].name], off), ok && off <= got[i].tolerance
	}
	return worst, ok
}
