//go:build tools

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tallymill/tallymill/internal/testbed"
)

// query returns the values of an expression, with spaces between. The endpoint is a Prometheus.
func (e *endpoint) query(expression string) string {
	e.t.Helper()
	status, body := e.get("/api/v1/query?query=" + url.QueryEscape(expression))
	if status != http.StatusOK {
		return body
	}
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	check(e.t, json.Unmarshal([]byte(body), &answer))
	var values []string
	for _, r := range answer.Data.Result {
		values = append(values, r.Value[1].String())
	}
	return strings.Join(values, " ")
}

func (e *endpoint) finds(expression, want string) {
	e.t.Helper()
	testbed.Eventually(e.t, expression+" is "+want, func() bool { return e.query(expression) == want })
}

// startPrometheus runs the shipped configuration, with a quicker pace and with
// the targets in the place of its names.
func (s *sandbox) startPrometheus(targets []*endpoint) *endpoint {
	var hosts []string
	for _, e := range targets {
		hosts = append(hosts, fmt.Sprintf("%q", e.host))
	}
	config := regexp.MustCompile(`(?s)dns_sd_configs:.*?port: \d+`).
		ReplaceAllString(read(s.t, s.dir, "prometheus.yml"), "static_configs: [{targets: ["+strings.Join(hosts, ", ")+"]}]")
	if strings.Contains(config, "_sd_configs") {
		s.t.Fatalf("the configuration would look for other hosts:\n%s", config)
	}
	s.write("prometheus.yml", strings.ReplaceAll(config, "15s", "3s"))
	p := s.launch("prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address 127.0.0.1:0")
	p.awaits(&p.stderr, "TLS is disabled")
	return &endpoint{process: p, host: regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindString(p.stderr.String())}
}

func TestPrometheusScrapesTheServices(t *testing.T) {
	t.Parallel()
	const token = "sesame"
	s := newSandbox(t)
	check(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(root, "deploy", "prometheus"))))
	s.write("http-token", token+"\n")
	s.write("job.yaml", awkwardJob)
	for _, line := range []string{"check config prometheus.yml", "check rules --lint-fatal alerts.yml", "test rules alerts_test.yml"} {
		s.launch("promtool " + line).exits(0)
	}

	server := s.serveHTTP("tallymill server --data data --listen 127.0.0.1:0 --http-token-file http-token")
	s.env = append(s.env, "TALLYMILL_NATS="+server.address(), "TALLYMILL_HTTP_TOKEN_FILE=http-token")
	const aggregator = "counters serve job.yaml --export-table seen"
	s.write("empty.log", "")
	all := []*endpoint{server}
	for _, line := range []string{aggregator, aggregator, "reducer job.yaml", "reducer job.yaml", "mapper job.yaml", "mapper job.yaml --source here empty.log"} {
		all = append(all, s.serveHTTP("tallymill "+line).becomes(http.StatusOK))
	}
	s.feed(awkwardLines, "tallymill send awkward")

	const linesRead = `tallymill_counters{group="Lines",name="read"}`
	prometheus := s.startPrometheus(all)
	prometheus.finds("sum(up)", "7")
	prometheus.finds("sum(tallymill_ready)", "7")
	prometheus.finds(`sum(tallymill_leases{role="reducer"})`, "16")
	prometheus.finds("sum("+linesRead+")", "8")
	prometheus.finds(`sort(tallymill_table{column="sum(n)"})`, "-7 1 2 3 4 5 6")
	prometheus.finds(`tallymill_table{column="sum(n)",a_b="\"} 1\n\\ *.>\r\x00"}`, "4")
	for _, name := range regexp.MustCompile(`tallymill_\w+`).FindAllString(read(t, s.dir, "alerts.yml"), -1) {
		if name != "tallymill_job" {
			prometheus.finds("group("+name+")", "1")
		}
	}
	var working *endpoint
	for _, e := range all {
		e.token = token
		_, page := e.get("/metrics")
		s.feed(page, "promtool check metrics")
		if strings.Contains(page, "\ntallymill_counters{") {
			working = e
		}
	}

	check(t, working.Process.Kill())
	s.feed("{}\n", "tallymill send awkward")
	prometheus.finds("sum("+linesRead+")", "9")
	prometheus.finds("count(count_over_time("+linesRead+"[1h]))", "1") // so no sum was ever doubled
	prometheus.finds("resets("+linesRead+"[1h])", "0")
	prometheus.finds(`count(ALERTS{alertname="TallymillDown"})`, "1")
}
