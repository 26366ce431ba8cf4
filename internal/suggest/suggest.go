// Package suggest finds the name that someone most likely meant to type.
package suggest

import "strings"

// Nearest returns the known name that is closest to a mistyped one, or "" if none is close.
func Nearest(typed string, known []string) string {
	const maxLength = 256 // bounds the quadratic comparison
	if len(typed) > maxLength {
		return ""
	}
	typed = strings.ToLower(typed)
	// A longer name may have more slips in it, up to three.
	nearest, toBeat := "", min(3, 1+len(typed)/4)+1
	for _, name := range known {
		if max(len(name)-len(typed), len(typed)-len(name)) >= toBeat {
			continue
		}
		if d := distance(typed, strings.ToLower(name)); d < toBeat {
			nearest, toBeat = name, d
		}
	}
	return nearest
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
// This is the optimal string alignment distance, of whose table only the last three rows are kept.
func distance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
