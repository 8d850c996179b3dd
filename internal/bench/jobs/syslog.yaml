name: syslog
parse: syslog
tables:
  messages:
    by: [host, app, severity]
    agg: [count]
