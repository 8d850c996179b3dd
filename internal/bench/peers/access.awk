# W3: requests and bytes per (status, path).
{
	q = index($7, "?")
	k = $9 "\t" (q ? substr($7, 1, q - 1) : $7)
	n[k]++
	bytes[k] += $10
}
END {
	for (k in n) printf "%s\t%d\t%.0f\n", k, n[k], bytes[k] | "sort"
	exit close("sort") > 0
}
