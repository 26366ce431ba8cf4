// Package translation checks calls that cross between APIs from the outside: through a whole Sluice,
// to strict simulators that refuse what the real providers refuse.
package translation
