/* What a node's allocations say of devices. No I/O. */
#pragma once

#include "base/json.h"

/* One `device` block of one task, as Nomad has filled it. */
typedef struct {
	/* "allocation", "job", "namespace", "name", "group" and "devices", as a lease has them */
	json_t *task;
	char *driver, *user;
	bool privileged, has_volumes;
	bool wanted;  /* Nomad has neither stopped it nor written it off */
	bool running; /* its task is */
	bool over;    /* its allocation is */
	gint64 created, modified;
} Claim;

/* Claim, from the text of the API's list, which ends with a NUL. NULL if it is none. */
GPtrArray *claims_read(const char *text, size_t size);

/* Whether two tasks have any device in common; and whether they are one `device` block. */
bool tasks_overlap(const json_t *a, const json_t *b);
bool tasks_match(const json_t *a, const json_t *b);

/* The claim of that task, or NULL. */
const Claim *claims_of_task(const GPtrArray *claims, const json_t *task);

/* The newest on just these devices that was not over at `moment`, or NULL. */
const Claim *claims_of_devices(const GPtrArray *claims, json_t *devices, gint64 moment);

/* Whether Nomad has stopped it in order to give its devices to the same job again. */
bool claims_have_successor(const GPtrArray *claims, const Claim *old);
