package check

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func count(n int, one, many string) string { return strconv.Itoa(n) + " " + either(n == 1, one, many) }

func number(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func percent(fraction float64) string { return fmt.Sprintf("%.6g%%", fraction*100) }

// duration writes 5m rather than 5m0s.
func duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func size(bytes int64) string {
	units := []string{" bytes", "KB", "MB", "GB", "TB"}
	for len(units) > 1 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return strconv.FormatInt(bytes, 10) + units[0]
}

// clauses gathers the parts of a sentence that apply.
type clauses []string

func (c *clauses) add(applies bool, format string, args ...any) {
	if applies {
		*c = append(*c, fmt.Sprintf(format, args...))
	}
}

func (c clauses) String() string { return strings.Join(c, "; ") }
