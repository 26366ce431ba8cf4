package translate

// builtinTools describes the tools that Anthropic defines and the caller runs. Claude knows them
// by their type, which is one of these names and a date. Other models have to be told.
var builtinTools = map[text]struct{ description, schema text }{
	"bash": {
		"Runs a command in a bash session that keeps its state between calls.",
		`{"type":"object","properties":{"command":{"type":"string","description":"The command to run."},` +
			`"restart":{"type":"boolean","description":"Starts a new session, in place of running a command."}}}`,
	},
	"text_editor": {
		"Views, creates and edits text files. str_replace needs old_str to occur exactly once.",
		`{"type":"object","properties":{"command":{"type":"string","enum":["view","create","str_replace","insert"]},` +
			fileParameters + `},"required":["command","path"]}`,
	},
	"memory": {
		"Keeps notes in files under /memories, which outlast the conversation. View that directory before starting a task.",
		`{"type":"object","properties":{"command":{"type":"string","enum":["view","create","str_replace","insert","delete","rename"]},` +
			fileParameters + `,"old_path":{"type":"string"},"new_path":{"type":"string"}},"required":["command"]}`,
	},
}

const fileParameters = `"path":{"type":"string","description":"Of a file or a directory."},` +
	`"view_range":{"type":"array","items":{"type":"integer"},"description":"For view: the first and the last line, counted from 1."},` +
	`"file_text":{"type":"string","description":"For create: the content."},` +
	`"old_str":{"type":"string","description":"For str_replace: the text to replace."},` +
	`"new_str":{"type":"string","description":"For str_replace: the text to put there."},` +
	`"insert_line":{"type":"integer","description":"For insert: the line to insert after, or 0."},` +
	`"insert_text":{"type":"string","description":"For insert: the text."}`

// builtinTool returns the function that stands for a tool of a type, or nil if there is none.
func builtinTool(kind, name text) *tool {
	family, _, _ := kind.Cut("_20")
	builtin, ok := builtinTools[family]
	if !ok {
		return nil
	}
	return &tool{callersName: name, description: builtin.description, schema: parsed(string(builtin.schema))}
}
