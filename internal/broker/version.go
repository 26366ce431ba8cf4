package broker

import (
	"fmt"
	"slices"
)

// oldestServer is the first version of NATS in which a message can have a lifetime of its own.
var oldestServer = []int{2, 11}

// CheckVersion refuses a server that is too old. Such a one takes Sluice's streams, and silently ignores every lifetime.
func (c *Conn) CheckVersion() error {
	version := c.NATS.ConnectedServerVersion()
	if !tooOld(version) {
		return nil
	}
	return fmt.Errorf("the NATS server %s at %s is version %s, and Sluice needs %d.%d or later, or results would never expire: "+
		"upgrade the server, which keeps what it has stored", c.NATS.ConnectedServerName(), c.NATS.ConnectedAddr(), version, oldestServer[0], oldestServer[1])
}

func tooOld(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, oldestServer) < 0
}
