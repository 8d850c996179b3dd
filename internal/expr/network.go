package expr

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/tallymill/tallymill/mapper/parse"
)

// parseAddress reads an address as logs write it: perhaps with a port, brackets
// or a zone, and perhaps IPv4 mapped into IPv6.
func parseAddress(s string) (netip.Addr, bool) {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		s, _, _ = strings.Cut(inner, "]")
	} else if host, port, ok := strings.Cut(s, ":"); ok && !strings.Contains(port, ":") {
		s = host
	}
	s, _, _ = strings.Cut(s, "%")
	// netip allocates its errors, so "-" and host names are turned away first.
	if !strings.Contains(s, ":") && (s == "" || s[len(s)-1] < '0' || s[len(s)-1] > '9' || s[0] < '0' || s[0] > '9') {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(s)
	return addr.Unmap(), err == nil
}

// parseNetwork reads a network, or a single address.
func parseNetwork(s string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(s); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	p, err := netip.ParsePrefix(s)
	if p.Addr().Is4In6() {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return p, err == nil && p.IsValid()
}

func address(e *Expr) error {
	if err := e.asText(); err != nil || !e.constant {
		return err
	}
	if _, ok := parseAddress(e.text(nil).Text); !ok {
		return fmt.Errorf("%s is not an address; the field that holds one comes first, without quotes", e.brief())
	}
	return nil
}

func network(e *Expr) error {
	p, ok := parseNetwork(e.text(nil).Text)
	switch {
	case !ok:
		return fmt.Errorf(`%s is not a network, such as "10.0.0.0/8" or "2001:db8::/32"`, e.brief())
	case p != p.Masked():
		return fmt.Errorf("%s has bits set past its length; write %q for the network, or %q for one address", e.brief(), p.Masked(), p.Addr())
	}
	return nil
}

func cidr(args []*Expr) *Expr {
	networks := make([]netip.Prefix, len(args)-1)
	for i, arg := range args[1:] {
		networks[i], _ = parseNetwork(arg.text(nil).Text)
	}
	ip := args[0].text
	return newCondition(func(r row) truth {
		v := ip(r)
		addr, ok := parseAddress(v.Text)
		if !v.Set || !ok {
			return unknown
		}
		for _, p := range networks {
			if p.Contains(addr) {
				return yes
			}
		}
		return no
	})
}

func subnet(args []*Expr) *Expr {
	bits4, _ := args[1].count(nil)
	bits6, _ := args[len(args)-1].count(nil)
	return mapText(func(s string) parse.Value {
		addr, ok := parseAddress(s)
		if !ok {
			return parse.Value{}
		}
		bits := bits6
		if addr.Is4() {
			bits = min(bits4, addr.BitLen())
		}
		return parse.Text(netip.PrefixFrom(addr, bits).Masked().String())
	})(args)
}
