# Word count, cut as the built-in cuts: at any ASCII white space, after any
# UTF-8 byte-order mark.
FNR == 1 { sub(/^\357\273\277/, "") }
{
	gsub(/[\v\f\r]/, " ")
	for (i = 1; i <= NF; i++) n[$i]++
}
END {
	# By the word alone, since it may hold bytes that sort before a tab.
	sort = "sort -S 2G -t '\t' -k 1,1"
	for (w in n) print w "\t" n[w] | sort
	exit close(sort) > 0
}
