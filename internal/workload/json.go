package workload

import (
	"fmt"
	"strings"
	"time"
)

func jsonLog(r *rng) generator {
	type service struct {
		name    string
		latency int
		routes  dist[string]
	}
	var all []service
	for name := range strings.FieldsSeq(`gateway auth catalog search cart checkout payments orders inventory users
		shipping pricing reviews media notify billing recommend audit export scheduler`) {
		routes := distinct(25, func(int) string {
			return "/v1/" + name + "/" + word(r, 4+r.intn(6)) + r.pick("", "/{id}")
		})
		all = append(all, service{name, 7 + r.intn(4), zipf(routes, 1)})
	}
	services := zipf(all, 2)
	levels := weighted([]string{"info", "debug", "warn", "error"}, 75, 15, 7, 3)
	users := zipf(distinct(300_000, func(int) string { return string(r.appendChars([]byte("u_"), hex, 10)) }), 500)
	ips := zipf(addresses(r, 100_000), 200)
	now := clock(r, 2*time.Millisecond, 3*time.Second)
	return func(b []byte) []byte {
		s, level := services.draw(r), levels.draw(r)
		msg, status, micros := "request completed", 200, r.skewed(s.latency, 10)
		switch level {
		case "debug":
			msg = r.pick("cache hit", "cache miss, loading from store", `parsed body {\"level\":\"gold\",\"items\":3}`)
		case "warn":
			msg = r.pick(`unknown city \"Z\u00fcrich\"`, "no match for “café crème”", `bad path C:\\Users\\tmp`, "rate limit close")
			status = 400 + r.intn(5)
		case "error":
			msg = r.pick(`query \"SELECT * FROM items\" timed out`, `panic: nil map\n\tmain.handle(server.go:214)\n\tmain.serve(server.go:88)`)
			status, micros = 500+r.intn(4), 8*micros
		}
		b = now().AppendFormat(append(b, `{"ts":"`...), "2006-01-02T15:04:05.000Z")
		b = fmt.Appendf(b, `","level":"%s","service":"%s","host":"%s-%02d","trace_id":"%016x%016x","msg":"%s",`,
			level, s.name, s.name, r.intn(12), r.next(), r.next(), msg)
		b = fmt.Appendf(b, `"method":"%s","route":"%s","status":%d,"client":{"ip":"%s","region":"%s","mobile":%t},`,
			methods.draw(r), s.routes.draw(r), status, ips.draw(r), r.pick("us-east", "us-west", "eu-central", "ap-south"), r.intn(3) == 0)
		return fmt.Appendf(b, `"duration_ms":%d.%03d,"user_id":"%s"}`, micros/1000, micros%1000, users.draw(r))
	}
}
