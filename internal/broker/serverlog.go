package broker

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// serverLog passes the server's log to slog, and keeps a fatal error from ending the process.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
	// diskFull is set once a write has failed for want of disk space, which the server tells only its log.
	diskFull atomic.Bool
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Error(fmt.Sprintf(format, v...))
	for _, value := range v {
		if err, ok := value.(error); ok && isDiskFull(err) {
			l.diskFull.Store(true)
		}
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
