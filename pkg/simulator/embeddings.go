package simulator

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/tidwall/gjson"
)

const (
	defaultDimensions = 8
	maxDimensions     = 4096
	maxInputs         = 2048
)

// embeddings is OpenAI's /v1/embeddings.
type embeddings struct{ openAIErrors }

func (embeddings) check(req *request) *problem { return checkInputs(req) }

func checkInputs(req *request) *problem {
	if req.prompt.Get("#").Int() > maxInputs && req.prompt.Get("0").Type != gjson.Number {
		return invalid("input may have at most 2048 items.")
	}
	return nil
}

func (embeddings) whole(a *answer) []byte {
	body := fmt.Appendf(nil, `{"object":"list","model":%s,"data":[`, quote(a.model))
	for i, input := range a.inputs() {
		if i > 0 {
			body = append(body, ',')
		}
		vector := embed(input.String(), cmp.Or(a.dimensions, defaultDimensions))
		body = fmt.Appendf(body, `{"object":"embedding","index":%d,"embedding":%s}`, i, encodeVector(vector, a.base64))
	}
	return a.closeWithInputUsage(append(body, ']'))
}

// embed returns a unit vector that depends only on the text.
func embed(text string, dimensions int) []float32 {
	random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), 0))
	vector := make([]float32, dimensions)
	for i := range vector {
		vector[i] = float32(float64(2*random.IntN(2)-1) / math.Sqrt(float64(dimensions)))
	}
	return vector
}

func encodeVector(vector []float32, asBase64 bool) []byte {
	if asBase64 {
		packed, _ := binary.Append(nil, binary.LittleEndian, vector) // floats always encode
		return quote(base64.StdEncoding.EncodeToString(packed))
	}
	list, _ := json.Marshal(vector) // finite floats always encode
	return list
}
