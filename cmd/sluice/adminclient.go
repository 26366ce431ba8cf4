package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
	"github.com/sluice/sluice/internal/secretfile"
)

// usesAdminAPI completes a command that makes one call to the admin API, and prints the answer for people or as JSON.
func usesAdminAPI[Answer any](
	cmd *cobra.Command, ask func(client *admin.Client, args []string) (Answer, error), write func(io.Writer, Answer) error,
) *cobra.Command {
	address := addAdminFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := newAdminClient(*address)
		if err != nil {
			return err
		}
		answer, err := ask(client, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return terminal.JSON(cmd.OutOrStdout(), answer)
		}
		return write(cmd.OutOrStdout(), answer)
	}
	return cmd
}

const defaultAdminAddress = "127.0.0.1:8081"

func addAdminFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("admin", "", "`URL` or host:port of the admin port (default $SLUICE_ADMIN_LISTEN, or "+defaultAdminAddress+")")
}

func newAdminClient(flag string) (*admin.Client, error) {
	token, err := adminToken()
	if err != nil {
		return nil, err
	}
	return admin.NewClient(cmp.Or(flag, os.Getenv("SLUICE_ADMIN_LISTEN"), defaultAdminAddress), token)
}

// adminToken returns the token that the environment gives, or names the file of.
func adminToken() (string, error) {
	token, path := strings.TrimSpace(os.Getenv("SLUICE_ADMIN_TOKEN")), strings.TrimSpace(os.Getenv("SLUICE_ADMIN_TOKEN_FILE"))
	switch {
	case path == "":
		return token, nil
	case token != "":
		return "", errors.New("SLUICE_ADMIN_TOKEN_FILE: stands in for SLUICE_ADMIN_TOKEN: unset one of the two")
	}
	token, err := secretfile.Read(path)
	if err != nil {
		return "", fmt.Errorf("SLUICE_ADMIN_TOKEN_FILE: %w", err)
	}
	return token, nil
}
