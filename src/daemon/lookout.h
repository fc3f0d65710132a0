/*
 * Decides when the GPUs are read with nobody watching: now and then while there are leases or
 * strays to be ended, after a lease's end, and after the node of a free GPU has been opened. An
 * idle host is never polled.
 */
#pragma once

typedef struct Broker Broker;
typedef struct Lookout Lookout;

Lookout *lookout_new(Broker *broker);
void lookout_free(Lookout *lookout);

/* The leases, the waiters or the strays have changed. */
void lookout_review(Lookout *lookout);

/* The GPUs have been listed anew. */
void lookout_follow_nodes(Lookout *lookout);

/* A process may have been left on a GPU. */
void lookout_suspect(Lookout *lookout);
