package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
)

// serverLog passes the server's log to slog, and keeps a fatal error from ending the process.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
	// failure is why a write has failed, or a stream could not be opened. The server tells only its log.
	failure atomic.Pointer[error]
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Warnf(format string, v ...any) {
	l.log.Warn(fmt.Sprintf(format, v...))
	// The server would go on without the stream. Unless the system refused it something, another try is no better.
	if err := errorAmong(v); strings.Contains(format, "Error recreating stream") && isSystemError(err) {
		l.failure.CompareAndSwap(nil, &err)
	}
}

func (l *serverLog) Errorf(format string, v ...any) {
	l.log.Error(fmt.Sprintf(format, v...))
	if err := errorAmong(v); isDiskFull(err) || err != nil && strings.Contains(strings.ToLower(format), "critical write error") {
		l.failure.CompareAndSwap(nil, &err)
	}
}

func errorAmong(values []any) error {
	for _, value := range values {
		if err, ok := value.(error); ok {
			return err
		}
	}
	return nil
}

func isSystemError(err error) bool {
	_, ok := errors.AsType[syscall.Errno](err)
	return ok
}

func (l *serverLog) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
