package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestBackupOfAFolder(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.log", "a b\n")
	s.prints("tallymill run wordcount -q --data old app.log", "a\t1\nb\t1\n")
	s.refuses("tallymill backup wordcount app.log --data old", 1, "exists and is not a backup")
	s.refuses("tallymill backup wordcount no/such --data old", 1, "cannot write no/such")
	s.prints("tallymill backup wordcount b --data old", "")
	s.prints("tallymill backup wordcount b --data old", "")
	s.refuses("tallymill restore b --data old", 1, "job wordcount exists already")

	whole := read(t, s.path("b"))
	for content, message := range map[string]string{
		"":                   "not a Tallymill backup",
		whole[:25]:           "damaged or cut short",
		whole[:len(whole)/2]: "damaged or cut short",
		whole[:len(whole)-1]: "damaged or cut short",
		whole + "\n":         "damaged or cut short",
		whole[:99] + string([]byte{^whole[99]}) + whole[100:]: "damaged or cut short",
		strings.Replace(whole, "backup 1", "backup 2", 1):     `format version "2"`,
	} {
		s.write("bad", content)
		s.refuses("tallymill restore bad --data new", 1, message)
	}
	checkHolds(t, s.dir, "app.log", "b", "bad", "old")

	s.refuses("tallymill restore b --data new --replicas 3", 1, "needs a NATS cluster")
	s.prints("tallymill restore b --data new", "")
	s.extend("app.log", "a\n")
	s.prints("tallymill run wordcount -q --data new app.log", "a\t2\nb\t1\n")
	s.prints("tallymill run wordcount -q --data old app.log", "a\t2\nb\t1\n")
	for _, name := range []string{"b", "new"} {
		info, err := os.Stat(s.path(name))
		if check(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
	}
}

func TestBackupKeepsWaitingInput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	services := s.services("tallymill", "wordcount --partitions 2")
	s.feed("mapped\n", "tallymill send wordcount")
	s.prints("tallymill results wordcount --wait", "mapped\t1\n")
	services[0].terminate().exits(0)
	s.feed("waiting\n", "tallymill send wordcount")
	s.prints("tallymill backup wordcount b", "")
	s.feed("late\n", "tallymill send wordcount")
	for n := range 2 { // a restored job can be backed up in turn
		s.prints("tallymill jobs delete wordcount", "")
		s.prints("tallymill restore b", "")
		services = s.services("tallymill", "wordcount")
		s.feed("new\n", "tallymill send wordcount")
		s.prints("tallymill results wordcount --wait", fmt.Sprintf("mapped\t1\nnew\t%d\nwaiting\t1\n", n+1))
		s.prints("tallymill backup wordcount b", "")
		for _, p := range services {
			p.terminate().exits(0)
		}
	}
}
