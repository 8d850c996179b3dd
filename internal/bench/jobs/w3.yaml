name: w3
parse: nginx
tables:
  traffic:
    by: [status, path]
    agg: [count, sum(bytes)]
