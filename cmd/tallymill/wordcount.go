package main

import (
	"github.com/tallymill/tallymill"
	"github.com/tallymill/tallymill/reducer/agg"
)

var wordcount = tallymill.Aggregate("wordcount", countWords, agg.Sum[int64]{}, tallymill.Keys("word"))

func countWords(c *tallymill.Context[int64], line string) error {
	for word := range tallymill.Words(line) {
		c.Emit(word, 1)
	}
	return nil
}
