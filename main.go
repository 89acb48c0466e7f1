// Salt is remote execution and configuration management in one binary. The name
// that it is started by, or its first word, makes it a master, a minion or a tool.
package main

import (
	"os"

	"salt/modes/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
