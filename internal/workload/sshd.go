package workload

import (
	"fmt"
	"strings"
	"time"
)

func sshd(r *rng) generator {
	attackers := zipf(addresses(r, 50_000), 10)
	staff := zipf(addresses(r, 500), 5)
	valid := zipf(strings.Fields("root ubuntu deploy git backup postgres www-data alice bob carol"), 1)
	guesses := strings.Fields("admin test user oracle guest pi ftpuser support ubnt nagios")
	for len(guesses) < 5000 {
		guesses = append(guesses, word(r, 3+r.intn(7)))
	}
	invalid := zipf(guesses, 1)
	now := clock(r, 20*time.Millisecond, time.Second)
	return func(b []byte) []byte {
		b = now().AppendFormat(b, time.Stamp)
		b = fmt.Appendf(b, " %s-%02d sshd[%d]: ", r.pick("web", "db", "bastion"), r.intn(8), 1000+r.intn(400_000))
		ip, port := attackers.draw(r), 1024+r.intn(64512)
		switch p := r.intn(100); {
		case p < 13:
			return fmt.Appendf(b, "Failed password for %s from %s port %d ssh2", valid.draw(r), ip, port)
		case p < 25:
			return fmt.Appendf(b, "Failed password for invalid user %s from %s port %d ssh2", invalid.draw(r), ip, port)
		case p < 27:
			return fmt.Appendf(b, "Failed none for invalid user %s from %s port %d ssh2", invalid.draw(r), ip, port)
		case p < 39:
			return fmt.Appendf(b, "Invalid user %s from %s port %d", invalid.draw(r), ip, port)
		case p < 57:
			return fmt.Appendf(b, "pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost=%s", ip)
		case p < 72:
			return fmt.Appendf(b, "Received disconnect from %s port %d:11: Bye Bye [preauth]", ip, port)
		case p < 85:
			return fmt.Appendf(b, "Connection closed by authenticating user %s %s port %d [preauth]", valid.draw(r), ip, port)
		case p < 89:
			b = fmt.Appendf(b, "Accepted publickey for %s from %s port %d ssh2: ED25519 SHA256:", valid.draw(r), staff.draw(r), port)
			return r.appendChars(b, base36, 43)
		case p < 90:
			return fmt.Appendf(b, "Accepted password for %s from %s port %d ssh2", valid.draw(r), staff.draw(r), port)
		case p < 95:
			return fmt.Appendf(b, "pam_unix(sshd:session): session opened for user %s(uid=%d) by (uid=0)", valid.draw(r), 1000+r.intn(10))
		}
		return fmt.Appendf(b, "pam_unix(sshd:session): session closed for user %s", valid.draw(r))
	}
}
