/*
 * Signs that a GPU has been plugged in, removed, rebound, renumbered or split. None calls a driver.
 */
#pragma once

#include "host/host.h"

typedef struct {
	const Host *host;
	int nodes_fd, uevents_fd; /* readable when there may be news; -1 if not to be had */
	char *layout;
} Changes;

Changes *changes_new(const Host *host);
void changes_free(Changes *changes);

/* Whether there has been a sign since the last call. */
bool changes_take(Changes *changes);
