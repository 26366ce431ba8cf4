// Command natsd is a stock NATS server for tests, so that they need only Go. It takes nats-server's flags.
package main

import (
	"flag"
	"log"
	"os"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	opts, err := server.ConfigureOptions(flag.CommandLine, os.Args[1:], server.PrintServerAndExit, flag.Usage, server.PrintTLSHelpAndDie)
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.NewServer(opts)
	if err != nil {
		log.Fatal(err)
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
}
