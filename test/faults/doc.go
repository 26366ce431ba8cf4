// Package faults kills, freezes and cuts off real Sluice and NATS processes, one fault at a time.
package faults
