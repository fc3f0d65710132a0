/*
 * What the leases on a GPU leave for one more, and which such rooms a request gets.
 *
 * A whole lease needs an empty GPU. A share needs a place below max-leases, its memory, and
 * neighbours that are capped if it is and uncapped if it is not. A process talks to one MPS daemon
 * or to none, so all the rooms of a lease are behind the same door.
 */
#pragma once

#include "core/placement.h"
#include "core/pool.h"

/* As `newest`: only leases up to that id count. */
#define WITH_ALL_LEASES G_MAXINT64
#define WITH_NO_LEASES (-1)

/* The rooms for one placement, and a lease of `count` GPUs. */
typedef struct {
	const Placement *placement;
	const Pool *pool;
	unsigned count;
	GArray *found;
} Rooms;

Rooms rooms_new(const Placement *placement, const Pool *pool, unsigned count);
void rooms_clear(Rooms *rooms);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rooms, rooms_clear)

/* Adds the room on a GPU that the placement allows. If there is none, returns why. */
const char *rooms_add(Rooms *rooms, Gpu *gpu, gint64 newest);

/* Whether another user has the GPU's MPS daemon, and so keeps us from all of that one's GPUs. */
bool rooms_door_is_taken(const Rooms *rooms, const Gpu *gpu);

/* The most of them that one lease could have. */
unsigned rooms_capacity(const Rooms *rooms);
bool rooms_suffice(const Rooms *rooms);

/* The best GPUs, borrowed, one for each slot. The rooms must suffice. */
GPtrArray *rooms_choose(const Rooms *rooms);

/* The memory of a shared GPU that no lease has reserved, or UNKNOWN. */
gint64 room_unreserved(const Pool *pool, const Gpu *gpu);
