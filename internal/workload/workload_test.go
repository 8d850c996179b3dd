package workload

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// Published figures and cached inputs hold only while these bytes stay the same.
func TestFirstMegabyteNeverChanges(t *testing.T) {
	for kind, want := range map[Kind]string{
		Words:  "304daa533df312ae289c7b40001426086003c810fd3583e4db61c230776c537f",
		Keys:   "4a4eaf3b713e2a27f639365b7324f9bc4340513655ab7e8a59661a0c62f58451",
		Access: "a7cdfc4642a63b6f19f8c3b04dadf1400885a81ccf54dbe9a1416eb45208e909",
		JSON:   "37e728ac674e1a5d4252f42058f17faba3bb942948a1be9e34fcda1a3e15aaa1",
		SSHD:   "eab9f1a1667acba3821eaa3347eae1ab81c43021559ca33488b882e64587843d",
		Watch:  "48a3959f3b264aa17dbcd2854d99b068b9236cb05b722c8d9d84472b2136b1b6",
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			hash := sha256.New()
			if err := Write(hash, kind, 1e6, 1); err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
				t.Errorf("SHA-256 is %s, want %s", got, want)
			}
		})
	}
}
