// Package guides tests the manual: it runs the commands in docs/guides as a reader would, and follows every link.
//
// A guide may have three kinds of fenced block:
//
//   - yaml is a file to save. Its first line is a comment with the file's name.
//   - sh is commands. All of a guide's commands run in one shell, and each must succeed.
//   - text is lines that the commands before it must print, in this order, among any others.
//     "…" matches anything, and runs of spaces count as one.
//
// The default addresses, and 127.0.0.1:9091 for a second provider, are replaced with free ports. A guide may name no other address.
package guides
