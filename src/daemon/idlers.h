/*
 * Leases that are not used while someone waits for their GPUs: warned and then ended, if the policy
 * says so.
 */
#pragma once

typedef struct Broker Broker;
typedef struct Idlers Idlers;

Idlers *idlers_new(Broker *broker);
void idlers_free(Idlers *idlers);

/* A GPU has been read. It looks in a moment, when the others have been too. */
void idlers_review(Idlers *idlers);
