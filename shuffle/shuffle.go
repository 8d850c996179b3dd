// Package shuffle carries partial results from mappers to reducers.
//
// A key always goes to the same partition, in every process and release.
//
// A message on a partition's subject holds one or more batches. A batch is the
// msgpack array [table, {key: state, ...}], in which a key may come twice.
// Snapshots and query results are made of the same batches.
package shuffle

import (
	"math/bits"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/zeebo/xxh3"
)

// Partition returns the partition of key: xxh3(key) mod partitions.
func Partition(key string, partitions int) int {
	hash := xxh3.HashString(key)
	if bits.OnesCount(uint(partitions)) == 1 {
		return int(hash) & (partitions - 1) // the same, without a division
	}
	return int(hash % uint64(partitions))
}

// Subject returns the subject of a partition, after "tallymill.<job>.".
func Subject(partition int) string { return "shuffle." + strconv.Itoa(partition) }

// A Router has a Writer for each partition.
type Router []Writer

// Record starts a record in its key's partition, as [Writer.Record] does.
func (r Router) Record(table, key string) *msgpack.Encoder {
	return r[Partition(key, len(r))].Record(table, key)
}

// Size returns the bytes that the writers hold.
func (r Router) Size() int {
	size := 0
	for i := range r {
		size += len(r[i].open)
		for _, batch := range r[i].done {
			size += len(batch)
		}
	}
	return size
}
