package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// sideEffects returns the statements in if and switch headers that do anything but declare variables.
// A reader takes a header for a question, and overlooks what it changes.
func sideEffects(file *ast.File) (found []ast.Stmt) {
	for node := range ast.Preorder(file) {
		var init ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			init = node.Init
		case *ast.SwitchStmt:
			init = node.Init
		case *ast.TypeSwitchStmt:
			init = node.Init
		}
		assignment, ok := init.(*ast.AssignStmt)
		declares := ok && assignment.Tok == token.DEFINE
		if init != nil && !declares {
			found = append(found, init)
		}
	}
	return found
}

func TestHeadersOnlyDeclare(t *testing.T) {
	const root = "../.."
	positions, checked := token.NewFileSet(), 0
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if filepath.Ext(path) != ".go" {
			return nil
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for _, statement := range sideEffects(file) {
			t.Errorf("%s: a side effect in an if or switch header; give it a line of its own", positions.Position(statement.Pos()))
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files, with error %v", checked, err)
	}
}

func TestSideEffectsAreRecognised(t *testing.T) {
	for statement, want := range map[string]int{
		"if ok {}":                       0,
		"if err := f(); err != nil {}":   0,
		"switch v := x.(type) {}":        0,
		"if err = f(); err != nil {}":    1,
		"if n++; ok {}":                  1,
		"if ok {} else if n += 2; ok {}": 1,
		"switch f(); n {}":               1,
		"switch c <- 1; x.(type) {}":     1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+statement+" }", parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(sideEffects(file)); got != want {
			t.Errorf("%s: found %d, want %d", statement, got, want)
		}
	}
}
