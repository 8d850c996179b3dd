package ingest

// MaxFrame is the longest syslog message.
const MaxFrame = maxFrame

// ClaimAllMemory reports whether no request held any.
func (d *Doors) ClaimAllMemory() bool { return d.memory.TryAcquire(d.limits.Memory) }

// Queued returns how many parts wait for the first shard.
func (d *Doors) Queued() int {
	q := d.outbox.Load().queues[0]
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.entries)
}
