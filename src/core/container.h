/* What the daemon knows of the container that a request is for. */
#pragma once

#include "base/json.h"
#include "core/person.h"

typedef struct {
	gint64 ticket;
	char *id;	     /* the engine's; NULL until that has made the container */
	Person *runner;	     /* who its first process is to the host */
	uid_t root_uid;	     /* likewise its root, as whom the runtime makes its mounts */
	GPtrArray *only;     /* ids: it can have no GPUs but these; or empty */
	bool nvidia_runtime; /* that gives it the driver's libraries */
	bool vouched;	     /* those users are no guess, so things may be done in their name */
} Container;

json_t *container_pack(const Container *container);

/* Whatever is missing or damaged has its default, so NULL gives a new one. */
Container *container_unpack(const json_t *packed);

/* Takes the person. */
void container_set_runner(Container *container, Person *runner);

void container_free(Container *container);
