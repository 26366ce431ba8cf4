// Package providers tests what callers see of a provider's faults and quirks, through the whole gateway.
package providers
