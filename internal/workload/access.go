package workload

import (
	"fmt"
	"strconv"
	"time"
)

var statuses = weighted([]int{200, 304, 404, 301, 302, 204, 206, 400, 401, 403, 429, 499, 500, 502, 503},
	78, 7, 5, 2, 2, 1, .5, .7, .8, .7, .4, .4, .8, .4, .3)

func userAgents(r *rng) []string {
	agents := distinct(300, func(int) string {
		system := r.pick("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64", "Linux; Android 10; K")
		v := 100 + r.intn(35)
		switch r.intn(5) {
		case 0:
			return fmt.Sprintf("Mozilla/5.0 (%s; rv:%d.0) Gecko/20100101 Firefox/%d.0", system, v, v)
		case 1:
			major, minor := 15+r.intn(4), r.intn(7)
			return fmt.Sprintf("Mozilla/5.0 (iPhone; CPU iPhone OS %d_%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/%d.%d Mobile/15E148 Safari/604.1", major, minor, major, minor)
		}
		return fmt.Sprintf("Mozilla/5.0 (%s) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36", system, v)
	})
	copy(agents[4:], []string{"Mozilla/5.0 (compatible; ExampleBot/2.1; +https://example.org/bot.html)",
		"curl/8.5.0", "okhttp/4.12.0", "Go-http-client/2.0", "python-requests/2.31.0", "-"})
	return agents
}

// WebLog returns a function that appends a line of an nginx combined log to b,
// without its newline, and with the time that now gives.
func WebLog(seed uint64, now func() time.Time) func(b []byte) []byte {
	r := rng(seed)
	return accessAt(&r, now)
}

func access(r *rng) generator { return accessAt(r, clock(r, 2*time.Millisecond, 3*time.Second)) }

func accessAt(r *rng, now func() time.Time) generator {
	ips := zipf(addresses(r, 220_000), 200)
	agents := zipf(userAgents(r), 2)
	paths := zipf(distinct(20_000, func(rank int) string {
		if rank == 0 {
			return "/"
		}
		w := word(r, 4+r.intn(7))
		switch r.intn(4) {
		case 0:
			return fmt.Sprintf("/api/v%d/%s/%d", 1+r.intn(2), r.pick("users", "orders", "items", "carts"), r.intn(100_000))
		case 1:
			return fmt.Sprintf("/static/%s.%08x.%s", w, uint32(r.next()), r.pick("js", "css", "png", "svg", "woff2"))
		case 2:
			return fmt.Sprintf("/blog/%d/%s-%s", 2018+r.intn(8), w, word(r, 3+r.intn(8)))
		}
		return "/" + r.pick("products", "docs", "help") + "/" + w
	}), 1)
	return func(b []byte) []byte {
		user := "-"
		if r.intn(50) == 0 {
			user = "u" + strconv.Itoa(r.intn(5000))
		}
		b = fmt.Appendf(b, "%s - %s [", ips.draw(r), user)
		b = now().AppendFormat(b, "02/Jan/2006:15:04:05 -0700")
		b = fmt.Appendf(b, `] "%s %s`, methods.draw(r), paths.draw(r))
		switch r.intn(15) {
		case 0:
			b = fmt.Appendf(b, "?page=%d", 1+r.intn(50))
		case 1:
			b = fmt.Appendf(b, "?q=%s%%20%s&sort=%s", word(r, 5), word(r, 7), r.pick("asc", "desc"))
		case 2:
			b = r.appendChars(append(b, "?utm_source=newsletter&sid="...), hex, 16)
		}
		status, size, referer := statuses.draw(r), 0, "-"
		switch status {
		case 200, 206:
			size = r.skewed(5, 14)
		case 204, 304, 499:
		default:
			size = 150 + r.intn(450)
		}
		if r.intn(5) < 3 {
			referer = "https://www.example.com" + paths.draw(r)
		}
		return fmt.Appendf(b, ` %s" %d %d "%s" "%s"`, r.pick("HTTP/1.1", "HTTP/2.0"), status, size, referer, agents.draw(r))
	}
}
