// Package style checks the rules of the project's code for which golangci-lint has no linter. make lint runs it.
package style
