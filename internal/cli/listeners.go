package cli

import "github.com/spf13/cobra"

// addListenerFlags adds the flags that fill a.listeners, unless cmd has them.
func (a *app) addListenerFlags(cmd *cobra.Command) {
	flags, l := cmd.Flags(), &a.listeners
	if flags.Lookup("insecure") != nil {
		return
	}
	flags.BoolVar(&l.Insecure, "insecure", false, "allow listening beyond loopback without credentials")
	flags.StringVar(&l.Cert, "tls-cert", "", "serve TLS on every listener, with the certificate in `FILE`")
	flags.StringVar(&l.Key, "tls-key", "", "read the key of --tls-cert from `FILE`")
	flags.StringVar(&l.ClientCA, "tls-client-ca", "", "demand client certificates signed by an authority in `FILE`")
}
