/*
 * Listening for NVIDIA's faults, in a child. NVML replays no event and has no descriptor to poll,
 * so this keeps the cards open, and awake, for as long as it runs.
 */
#pragma once

#include "host/host.h"

/*
 * A ChildWork for the cards at `addresses`, a string vector. It returns only if NVML fails, and
 * sends:
 *
 *   {}                                               every second, while the driver answers
 *   {"pci": ADDRESS, "xid": N, "instance": N|null}   an Xid, with MIG's GPU instance if it has one
 *   {"pci": ADDRESS, "fault": TEXT, "instance": ..}  any other fault of the card
 *   {"doubt": true}                                  a card that should be probed again
 */
void nvidia_events_run(const Host *host, int fd, const void *addresses);
