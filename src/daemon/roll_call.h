/*
 * Asks Slurm now and then which jobs it runs here, so that a missed Epilog leaves no lease for
 * ever.
 */
#pragma once

#include <stdbool.h>

typedef struct Broker Broker;
typedef struct RollCall RollCall;

RollCall *roll_call_new(Broker *broker);
void roll_call_free(RollCall *roll_call);

/* It asks at once if `now`, and from then on for as long as Slurm has leases. */
void roll_call_start(RollCall *roll_call, bool now);
