package submit

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"strconv"

	"github.com/sluice/sluice/pkg/client"
)

// A record is a line of OpenAI's batch output, with what resuming needs under "sluice".
type record struct {
	ID       string     `json:"id"`
	CustomID string     `json:"custom_id"`
	Response *response  `json:"response"`
	Error    *lineError `json:"error"`
	Sluice   resumeInfo `json:"sluice"`
}

type response struct {
	StatusCode int             `json:"status_code"`
	RequestID  string          `json:"request_id"` // the job's id
	Body       json.RawMessage `json:"body"`
}

type lineError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type resumeInfo struct {
	Format  int     `json:"format"`
	Line    int     `json:"line"`
	Try     int     `json:"try"` // from 1; each is a job of its own
	CostUSD float64 `json:"cost_usd"`
}

// placeAt ties the record to its request's present line.
func (r *record) placeAt(it item) {
	r.ID, r.Sluice.Format, r.Sluice.Line = idPrefix+hex.EncodeToString(it.id[:]), outputFormat, it.line
	if it.bare {
		r.CustomID = "line-" + strconv.Itoa(it.line)
	}
}

func (r *record) encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	return text.Bytes(), err
}

func recordOfJob(job *client.Job) *record {
	r := &record{Sluice: resumeInfo{CostUSD: job.CostUSD}}
	var code, message string
	if job.Result != nil {
		r.Response = &response{StatusCode: job.Result.Status, RequestID: job.ID, Body: job.Result.Body}
		if job.Status == client.Succeeded {
			return r
		}
		code, message = reasonOf(job.Result.Body)
	}
	r.Error = &lineError{Code: cmp.Or(code, "job_"+string(job.Status)), Message: cmp.Or(message, "the job ended as "+string(job.Status))}
	return r
}

func recordOfRefusal(refusal *refusedError) *record {
	r := &record{
		Response: &response{StatusCode: refusal.status},
		Error:    &lineError{Code: cmp.Or(refusal.code, "refused"), Message: cmp.Or(refusal.message, refusal.Error())},
	}
	if json.Valid(refusal.body) {
		r.Response.Body = refusal.body
	}
	return r
}
