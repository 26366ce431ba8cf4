package rawjson

// Edits is a set of changes to one Document. All other bytes stay as they are. The zero value has none.
type Edits struct {
	changes map[int32]change // by node
}

type change struct {
	removed     bool
	replacement string
	additions   string // members for an object, each after a comma
}

// Any reports whether there are changes.
func (e *Edits) Any() bool { return len(e.changes) > 0 }

func (e *Edits) put(v Value, c change) {
	if !v.Exists() {
		return
	}
	if e.changes == nil {
		e.changes = map[int32]change{}
	}
	e.changes[v.at] = c
}

// Remove takes a member or an element out of its container, if it exists.
func (e *Edits) Remove(v Value) { e.put(v, change{removed: true}) }

// Replace puts other JSON in the place of a value, if it exists.
func (e *Edits) Replace(v Value, raw string) { e.put(v, change{replacement: raw}) }

// Set gives an object a member, in place of any that it has of that name.
func (e *Edits) Set(object Value, name Text, raw string) {
	if member := object.Get(name); member.Exists() {
		e.Replace(member, raw)
	} else if object.IsObject() {
		e.put(object, change{additions: e.changes[object.at].additions + `,"` + string(name) + `":` + raw})
	}
}

// Apply returns a value's JSON with the changes made.
func (e *Edits) Apply(v Value) []byte {
	const roomForAdditions = 256
	touched := make([]int32, len(v.doc.nodes)+1) // how many changes come before each node
	for at := range e.changes {
		touched[at+1] = 1
	}
	for at := range v.doc.nodes {
		touched[at+1] += touched[at]
	}
	return e.write(make([]byte, 0, len(v.Raw())+roomForAdditions), v.doc, v.at, touched)
}

func (e *Edits) write(out []byte, d *Document, at int32, touched []int32) []byte {
	n := d.nodes[at]
	if touched[n.next] == touched[at] {
		return append(out, d.src[n.start:n.end]...)
	}
	c := e.changes[at]
	if c.replacement != "" {
		return append(out, c.replacement...)
	}
	out = append(out, d.src[n.start])
	empty, from := true, int(n.start)+1 // from is the start of a child's key, with the space before it
	for child := at + 1; child < n.next; child = d.nodes[child].next {
		if !e.changes[child].removed {
			if !empty {
				out = append(out, ',')
			}
			out, empty = e.write(append(out, d.src[from:d.nodes[child].start]...), d, child, touched), false
		}
		from = d.skipSpace(int(d.nodes[child].end)) + len(",")
	}
	if empty && c.additions != "" {
		c.additions = c.additions[len(","):]
	}
	return append(append(out, c.additions...), d.src[n.end-1])
}
