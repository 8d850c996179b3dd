# main.go as a job file: counts the words between tabs, and the lines with "hello".
name: sensitive-words
parse: {split: tab}
watch-words: {words: [hello]}
tables:
  words:
    by: word

tests:
  - name: a line counts once, however often it has the word
    input: "hello\thello\ngoodbye\tyou\n"
    rows:
      words: [[goodbye, 1], [hello, 2], [you, 1]]
    counters:
      Sensitive Words: {hello: 1}
