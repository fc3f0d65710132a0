/*
 * Signals to a lease's processes. One that is killed while it has work on an MPS server can hang or
 * corrupt the server's other clients, so MPS is asked to end that work first.
 */
#pragma once

#include "daemon/holding.h"
#include "daemon/task.h"

typedef struct {
	Broker *broker;
	Holding *holding;
	Task *task;
	int number; /* that is sent when the task is over */
} Eviction;

/* A signal that has not been sent yet is replaced. */
void eviction_signal(Eviction *eviction, int number);

void eviction_clear(Eviction *eviction);
