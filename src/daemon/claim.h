/* Making sure that a socket and a ledger have one daemon, and that clients know what kind it is. */
#pragma once

#include "base/error.h"

typedef struct {
	char *socket_path, *state_dir;
	int state_lock, socket_lock;
	int listener;
} Claim;

/*
 * Takes both locks and listens. A daemon that an administrator starts takes over from an on-demand
 * one on the same ledger. ERROR_BUSY means that another daemon has either.
 */
Claim *claim_take(const char *socket_path, const char *state_dir, bool on_demand, GError **error);

/* Removes the socket, which tells clients that there is nothing here to recover. */
void claim_give_up(const Claim *claim);

void claim_free(Claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)
