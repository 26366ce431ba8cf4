// Package bench measures real Sluice processes, beside plain proxies measured in the same run.
//
//	go test -run '^$' -bench Throughput -benchtime 1x ./test/bench
//
// After the package, -scale 0.1 shrinks every count and time to a tenth, and -profiles DIR saves
// CPU and heap profiles of the serve process. A benchmark fails if calls go wrong, never for being slow.
package bench
