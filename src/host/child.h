/*
 * A child process that calls drivers for us, and reports in lines of JSON. It may hang there for
 * ever, so it holds none of our descriptors, and nothing here waits for it.
 */
#pragma once

#include "base/json.h"
#include "host/host.h"
#include "host/process.h"

typedef struct {
	Process *process;
	int fd;
	GString *input;
	gint64 last_heard; /* monotonic */
	bool closed;	   /* it will say no more */
} Child;

/* `work` runs in the child, and writes to `fd`. */
typedef void (*ChildWork)(const Host *host, int fd, const void *data);

Child *child_start(const Host *host, ChildWork work, const void *data, GError **error);

/* Kills it. A driver can keep it from dying, so reaping it is left to whoever holds its process. */
void child_free(Child *child);

/* The next line that has arrived, or NULL. */
json_t *child_receive(Child *child);
