# main.go as a job file: counts the words between spaces.
name: words
parse: {split: space}
tables:
  words:
    by: word

tests:
  - name: each word is counted
    input: |
      hello tom  hello
      tom hello
    rows:
      words: [[hello, 3], [tom, 2]]
