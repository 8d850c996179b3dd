# main.go as a job file: counts three words in counters, and the rest in a table.
name: enum-counters
parse: {split: space}
counters:
  MyCounter:
    hello: word == "hello"
    world: word == "world"
    welcome: word == "welcome"
tables:
  words:
    where: word not in ["hello", "world", "welcome"]
    by: word

tests:
  - name: a counted word is not in the table
    input: |
      hello world money
      hello computer
    rows:
      words: [[computer, 1], [money, 1]]
    counters:
      MyCounter: {hello: 2, world: 1, welcome: 0}
