//go:build real

package real

import (
	"encoding/binary"
	"slices"
)

// GGUF's numbers for the types of metadata.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeBool    = 7
	typeString  = 8
	typeArray   = 9
)

const (
	ggufVersion   = 3
	ggufAlignment = 32
	float32Tensor = 0
)

// A gguf gathers the three sections of a model file in llama.cpp's format.
type gguf struct {
	metadata, directory, weights section
	keys, tensors                uint64
}

// A section is little-endian binary data.
type section []byte

// put appends numbers of a fixed size, slices of them, and strings, which have their length in front.
func (s *section) put(values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			s.put(uint64(len(text)), []byte(text))
			continue
		}
		longer, err := binary.Append(*s, binary.LittleEndian, value)
		if err != nil {
			panic(err)
		}
		*s = longer
	}
}

func (s *section) align() {
	for len(*s)%ggufAlignment != 0 {
		*s = append(*s, 0)
	}
}

type scalar interface {
	uint32 | int32 | float32 | bool | string
}

func typeOf[T scalar]() uint32 {
	switch any(*new(T)).(type) {
	case uint32:
		return typeUint32
	case int32:
		return typeInt32
	case float32:
		return typeFloat32
	case bool:
		return typeBool
	default:
		return typeString
	}
}

func set[T scalar](g *gguf, key string, value T) {
	g.keys++
	g.metadata.put(key, typeOf[T](), value)
}

func setList[T scalar](g *gguf, key string, values []T) {
	g.keys++
	g.metadata.put(key, uint32(typeArray), typeOf[T](), uint64(len(values)))
	for _, value := range values {
		g.metadata.put(value)
	}
}

// addTensor adds a matrix. One of a single row is a vector.
func (g *gguf) addTensor(name string, rows [][]float32) {
	g.tensors++
	shape := []uint64{uint64(len(rows[0])), uint64(len(rows))}
	g.directory.put(name, uint32(len(shape)), shape, uint32(float32Tensor), uint64(len(g.weights)))
	g.weights.put(slices.Concat(rows...))
	g.weights.align()
}

func (g *gguf) bytes() []byte {
	file := section("GGUF")
	file.put(uint32(ggufVersion), g.tensors, g.keys, []byte(g.metadata), []byte(g.directory))
	file.align()
	return append(file, g.weights...)
}
