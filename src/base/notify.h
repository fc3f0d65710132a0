/* Readiness, in the protocol of systemd's sd_notify. Its library would only add to our memory. */
#pragma once

/* Tells $NOTIFY_SOCKET, if that is set, and unsets it. */
void notify_ready(void);
