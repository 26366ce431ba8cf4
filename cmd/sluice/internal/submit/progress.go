package submit

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const noticeInterval = 30 * time.Second

// progress draws the bar, and prints the first failures and now and then why the run is waiting.
type progress struct {
	mu         sync.Mutex
	out        io.Writer
	bar        *progressbar.ProgressBar // nil unless out is a terminal
	failed     int
	lastNotice time.Time
}

func newProgress(out io.Writer, total int) *progress {
	p := &progress{out: out}
	if file, ok := out.(*os.File); ok && total > 0 && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(out),
			progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionThrottle(100*time.Millisecond),
		)
	}
	return p
}

func (p *progress) done(line int, failure *lineError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failure != nil {
		p.failed++
		if p.failed <= maxReported {
			p.printLocked(fmt.Sprintf("line %d failed: %s: %.300s", line, failure.Code, failure.Message))
		}
	}
	if p.bar == nil {
		return
	}
	if failure != nil {
		p.bar.Describe(fmt.Sprint(p.failed, " failed"))
	}
	_ = p.bar.Add(1)
}

func (p *progress) waiting(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.lastNotice) >= noticeInterval {
		p.lastNotice = time.Now()
		p.printLocked("waiting: " + reason.Error())
	}
}

func (p *progress) printLocked(text string) {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	fmt.Fprintln(p.out, printable(text))
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Exit()
		fmt.Fprintln(p.out)
	}
}
