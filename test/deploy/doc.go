// Package deploy tests the files that Sluice is installed and run with: the NATS
// configuration, the Dockerfile and compose.yaml. It needs no Docker engine.
package deploy
