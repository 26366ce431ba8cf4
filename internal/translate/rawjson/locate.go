package rawjson

// Locate returns where the value of an object's first member of a name starts and ends, or two zeros if it has none.
// It makes no index, and reads no further than that value. The text must be known to be valid.
func Locate(object string, name Text) (start, end int) {
	d := Document{src: object}
	for pos := d.skipSpace(0); d.byteAt(pos) == '{' || d.byteAt(pos) == ','; pos = d.skipSpace(end) {
		member, at, err := d.key(d.skipSpace(pos + 1))
		if err != nil {
			break
		}
		end, err = d.skipValue(at)
		if err != nil {
			break
		}
		if Text(object[member.keyStart:member.keyEnd]) == name {
			return at, end
		}
	}
	return 0, 0
}

// skipValue returns where the value at pos ends.
func (d *Document) skipValue(pos int) (end int, err error) {
	for depth := 0; err == nil; {
		pos = d.skipSpace(pos)
		switch d.byteAt(pos) {
		case '"':
			pos, err = d.quoted(pos)
		case '{', '[':
			pos, depth = pos+1, depth+1
		case '}', ']':
			pos, depth = pos+1, depth-1
		case ',', ':':
			pos++
		default:
			pos, err = d.scalar(pos)
		}
		if depth == 0 {
			break
		}
	}
	return pos, err
}
