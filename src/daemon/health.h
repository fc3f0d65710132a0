/* Faults and drains: what keeps a GPU out of service until someone resumes it. */
#pragma once

#include "daemon/broker.h"

/* Remembers the cards that a probe found lost, and applies all marks to the pool's inventory. */
void health_review(Broker *broker);

/* `instance` is a MIG GPU instance of the card, or UNKNOWN for all of it. */
void health_note_fault(Broker *broker, const char *pci, gint64 instance, const char *reason);

/* `gpus` are those that `name` means. */
bool health_drain(Broker *broker, const char *name, const GPtrArray *gpus, const char *reason,
		  GError **error);

/*
 * Removes the marks on the GPUs that `name` means and on their cards, or on a GPU with that id
 * which has left the host.
 */
bool health_resume(Broker *broker, const char *name, GError **error);
