# Word count, cut at blanks.
{ for (i = 1; i <= NF; i++) n[$i]++ }
END {
	sort = "sort -S 2G"
	for (w in n) print w "\t" n[w] | sort
	exit close(sort) > 0
}
