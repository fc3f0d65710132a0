/* What the files here share. MPS has two generations, whose commands have nothing in common. */
#pragma once

#include "host/mps/mps.h"

/* What a control daemon of ours is to provide. */
typedef struct {
	const Seat *seat;
	const GPtrArray *leases;
	GPtrArray *gpus; /* GpuRef, in the order in which it numbers them */
	char *devices;	 /* their ids, with commas */
	uid_t uid;	 /* of its server */
} Plan;

typedef struct {
	const char *protocol; /* for -p, or NULL */
	bool (*serve)(const Plan *plan, MpsRepairs *repairs, GError **error);
	bool (*terminate)(const Seat *seat, MpsChoice is_chosen, const void *data, GError **error);
	bool (*quit)(const Seat *seat, GError **error);
} Dialect;

extern const Dialect mps_v2, mps_v3;

/* Fails if a new client of the seat would be turned away by the server, or kept waiting. */
bool mps_v2_check_server(const Seat *seat, GError **error);

/* program.c: */

/*
 * Runs the program with these arguments, and `input` as a line. Returns what it printed, stripped.
 * `devices` is for a daemon, and may be NULL, as may `input`.
 */
char *mps_run(const Seat *seat, const char *const *arguments, const char *input,
	      const char *devices, GError **error);

/* The same, but only a program that cannot be started is a failure. */
char *mps_run_anyhow(const Seat *seat, const char *const *arguments, const char *input,
		     const char *devices, int *status, GError **error);

/* The process whose number starts the text, or 0. */
pid_t mps_read_pid(const char *text);

/*
 * Fails with the exit status in the daemon's log, which is all that it tells of a server's death.
 */
bool mps_fail_for_server(const Seat *seat, GError **error);

/* Sends a setting with `set` unless `get` shows it already, and reads it back. */
typedef char *(*MpsAsk)(const Seat *seat, const char *command, GError **error);

bool mps_put_percent(const Seat *seat, MpsAsk ask, const char *get, const char *set,
		     unsigned percent, GError **error);
bool mps_put_memory(const Seat *seat, MpsAsk ask, const char *get, const char *set, gint64 bytes,
		    GError **error);

/* home.c: */

bool home_make(const Plan *plan, GError **error);
bool home_check_parent(const Seat *seat, GError **error);
bool home_remove(const Seat *seat, GError **error);

/* For good, gives this process and its children the /dev/shm that the seat's clients will have. */
bool home_adopt_shm(const Seat *seat, GError **error);

/* compute_mode.c. What has been changed is noted in the seat's home first. */

bool compute_mode_make_exclusive(const Host *host, const Plan *plan, GError **error);
bool compute_mode_restore(const Host *host, const Seat *seat, GError **error);
