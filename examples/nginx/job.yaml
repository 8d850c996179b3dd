# Traffic by minute and the busiest pages, without health checks.
#
#   tallymill run examples/nginx/job.yaml examples/nginx/access.log
name: web
parse: nginx
where: not (agent ?? "") startsWith "kube-probe/"
fields:
  class: concat(int(status / 100), "xx")
counters:
  HTTP:
    errors: status >= 500
    bytes: {add: bytes}
tables:
  traffic:
    by: class
    agg: [count, sum(bytes) as bytes]
    window: 1m
  pages:
    where: status < 400
    by: path
    agg: [count, distinct(ip) as visitors, p99(bytes)]
    top: 10

tests:
  - name: a line goes in the minute that it names
    input: |
      203.0.113.9 - - [10/Mar/2025:09:00:05 +0000] "GET /?a=1 HTTP/1.1" 200 100 "-" "curl/8.5"
      203.0.113.9 - - [10/Mar/2025:09:01:00 +0000] "GET /cart HTTP/1.1" 502 20 "-" "curl/8.5"
      192.0.2.77 - - [10/Mar/2025:10:00:59 +0100] "GET / HTTP/1.1" 200 150
    rows:
      traffic:
        - [2025-03-10T09:00:00Z, 2xx, 2, 250]
        - [2025-03-10T09:01:00Z, 5xx, 1, 20]
      pages:
        - [/, 2, 2, 150]
    counters:
      HTTP: {errors: 1, bytes: 270}
  - name: health checks are left out
    input: |
      10.0.0.2 - - [10/Mar/2025:09:01:45 +0000] "GET /healthz HTTP/1.1" 200 2 "-" "kube-probe/1.30"
    rows:
      traffic: []
    counters:
      Lines: {filtered: 1}
