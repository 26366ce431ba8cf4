// Package version says which build this is.
package version

import "runtime/debug"

// stamped is set by the linker in release builds.
var stamped string

// String returns the release, the module's version, or "dev".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
