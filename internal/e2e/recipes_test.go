//go:build tools

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tallymill/tallymill/internal/testbed"
)

// recipe returns a block of docs/ingest.md, with each old text replaced by the new.
func recipe(t *testing.T, name string, oldNew ...string) string {
	for _, block := range fencedBlock.FindAllStringSubmatch(read(t, root, "docs", "ingest.md"), -1) {
		if block[2] == name {
			for i := 0; i < len(oldNew); i += 2 {
				if !strings.Contains(block[3], oldNew[i]) {
					t.Fatalf("the recipe %s no longer has %s", name, oldNew[i])
				}
			}
			return strings.NewReplacer(oldNew...).Replace(block[3])
		}
	}
	t.Fatal("there is no recipe " + name)
	return ""
}

func TestRecipeForRsyslog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("job.yaml", "name: logs\nparse: syslog\ntables:\n  messages:\n    by: [app, severity, message]\n")
	s.launch("tallymill reducer job.yaml")
	s.launch("tallymill counters serve job.yaml")
	mapper := s.launch("tallymill mapper job.yaml --syslog :0")
	address := mapper.syslogAddress()
	// Its only input is a socket in the sandbox.
	s.write("rsyslog.conf", `module(load="imuxsock" SysSock.Use="off") input(type="imuxsock" Socket="`+s.path("log")+"\")\n"+
		recipe(t, "rsyslog.conf", "/var/spool/rsyslog", s.dir, `target="127.0.0.1" port="5514"`, `target="127.0.0.1" port="`+strings.TrimPrefix(address, "127.0.0.1:")+`"`))
	s.command("rsyslogd", "-n", "-f", s.path("rsyslog.conf"), "-i", s.path("pid")).start()
	var socket net.Conn
	testbed.Eventually(t, "rsyslog listens", func() bool {
		var err error
		socket, err = net.Dial("unixgram", s.path("log"))
		return err == nil
	})
	defer socket.Close()
	log := func(message string) {
		for range 500 {
			_, err := fmt.Fprint(socket, "<11>Mar  9 00:00:05 shop[7]: "+message)
			check(t, err)
		}
	}
	arrive := func(row string) {
		testbed.Eventually(t, "the results have "+row, func() bool {
			results := s.launch("tallymill results logs --wait")
			return results.Wait() == nil && strings.Contains(results.stdout.String(), row)
		})
	}
	log("two\nlines")
	arrive("shop\terr\ttwo#012lines\t500\n")
	mapper.terminate().exits(0)
	log("queued")
	s.launch("tallymill mapper job.yaml --syslog " + address)
	arrive("shop\terr\tqueued\t500\n")
}

func TestRecipeForTheNATSCLI(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.env = append(s.env, "NATS_URL="+s.url, "NATS_CONTEXT=", "XDG_CONFIG_HOME="+s.path("config"))
	s.write("publish.sh", recipe(t, "publish.sh"))
	s.write("batch.log", "a {{Count}}\na\n")
	s.refuses("sh publish.sh", 1, "error") // as the job does not exist yet
	s.services("tallymill", "wordcount")
	testbed.Eventually(t, "the batch is stored", func() bool { return s.launch("sh publish.sh").Wait() == nil })
	s.run("sh", "publish.sh")
	s.prints("tallymill results wordcount --wait", "a\t2\n{{Count}}\t1\n")
}
