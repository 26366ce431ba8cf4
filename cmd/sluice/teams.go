package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/admin"
	"github.com/sluice/sluice/cmd/sluice/internal/terminal"
)

func teamsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "teams",
		Short: "Create, list, update and remove teams, whose keys share budgets",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createTeamCommand(), listTeamsCommand(), updateTeamCommand(), removeTeamCommand())
	return cmd
}

func createTeamCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create NAME", Short: "Create a team", Example: "  sluice teams create web --monthly-budget 2000", Args: oneName}
	team := addTeamFlags(cmd)
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.ListedTeam, error) {
		team.Name = args[0]
		return client.CreateTeam(cmd.Context(), *team)
	}, showTeam)
}

func addTeamFlags(cmd *cobra.Command) *admin.Team {
	var team admin.Team
	cmd.Flags().Var((*dollars)(&team.DailyBudget), "daily-budget", "US `dollars` a day, for all its keys together")
	cmd.Flags().Var((*dollars)(&team.MonthlyBudget), "monthly-budget", "US `dollars` a calendar month")
	return &team
}

func showTeam(w io.Writer, team admin.ListedTeam) error {
	return terminal.Teams(w, admin.TeamList{Teams: []admin.ListedTeam{team}})
}

func listTeamsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the policy's teams and the created ones", Args: cobra.NoArgs}
	return usesAdminAPI(cmd, func(client *admin.Client, _ []string) (admin.TeamList, error) {
		return client.Teams(cmd.Context())
	}, terminal.Teams)
}

func updateTeamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change a budget of a created team",
		Example: "  sluice teams update web --daily-budget 100 --clear monthly-budget",
		Args:    oneName,
	}
	team := addTeamFlags(cmd)
	cleared := cmd.Flags().StringSlice("clear", nil, "`budgets` to remove: daily-budget, monthly-budget")
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.ListedTeam, error) {
		update, jsonName := admin.TeamUpdate{}, strings.NewReplacer("-", "_").Replace
		for _, name := range *cleared {
			update[jsonName(name)] = nil
		}
		for flag, amount := range map[string]*float64{"daily-budget": &team.DailyBudget, "monthly-budget": &team.MonthlyBudget} {
			if !cmd.Flags().Changed(flag) {
				continue
			}
			if _, isCleared := update[jsonName(flag)]; isCleared {
				return admin.ListedTeam{}, fmt.Errorf("--%s is both given and cleared: choose one", flag)
			}
			update[jsonName(flag)] = amount
		}
		return client.UpdateTeam(cmd.Context(), args[0], update)
	}, showTeam)
}

func removeTeamCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a created team that has no keys", Args: oneName}
	return usesAdminAPI(cmd, func(client *admin.Client, args []string) (admin.RemovedTeam, error) {
		return client.RemoveTeam(cmd.Context(), args[0])
	}, terminal.RemovedTeam)
}
