// Tallymill runs streaming MapReduce jobs over NATS. Every role is one of its
// commands; see tallymill --help.
package main

import (
	"os"

	"github.com/tallymill/tallymill/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.Jobs{BuiltIn: map[string]cli.Compiler{"wordcount": wordcount}}))
}
