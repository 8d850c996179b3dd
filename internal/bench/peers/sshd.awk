# W5: failed logins per IP.
/Failed password for (invalid user )?[^ ]+ from [^ ]+ port [0-9]+/ { n[$(NF - 3)]++ }
END {
	for (ip in n) print ip "\t" n[ip] | "sort"
	exit close("sort") > 0
}
