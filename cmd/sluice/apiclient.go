package main

import (
	"cmp"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/submit"
)

// defaultURL is where commands look for the API when SLUICE_URL is not set.
const defaultURL = "http://127.0.0.1:8080"

// apiCaller holds the flags that submit and jobs share.
type apiCaller struct {
	user   string
	asJSON bool
}

func (c *apiCaller) addFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&c.user, "user", "", "act for this user `id`, where the key may name users")
	cmd.PersistentFlags().BoolVar(&c.asJSON, "json", false, "print JSON")
}

func (c *apiCaller) gateway() (*submit.Gateway, error) {
	return submit.NewGateway(cmp.Or(os.Getenv("SLUICE_URL"), defaultURL), os.Getenv("SLUICE_KEY"), c.user)
}

// showAs prints a value for people, or as JSON if --json is given.
func showAs[T any](c *apiCaller, cmd *cobra.Command, value T, forPeople func(io.Writer, T) error) error {
	if c.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(value)
	}
	return forPeople(cmd.OutOrStdout(), value)
}
