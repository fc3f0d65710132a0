/* A request: who asks, for how many GPUs, which ones, and for how long. */
#pragma once

#include "core/assignment.h"
#include "core/container.h"
#include "core/pattern.h"

enum {
	REQUEST_ALL = 0, /* as a count: as many as it may have */
	REQUEST_MAX_GPUS = 65536,
	REQUEST_MAX_COMMAND = 256, /* bytes; the command is only for people to read */
	REQUEST_MAX_TOKEN = 64,
	REQUEST_MAX_ITEMS = 64, /* in each of its lists */
	REQUEST_MAX_NAME = 256,
};

#define MEMORY_ANY G_MAXINT64 /* as a size: no cap */

/* What keeps a lease alive. */
typedef enum {
	HOLDER_PROCESS,	  /* its processes */
	HOLDER_TIMED,	  /* its deadline */
	HOLDER_CONTAINER, /* the container, and until that starts, whoever asked */
	HOLDER_NOMAD,	  /* an allocation, of whose end its plugin tells */
	HOLDER_SLURM,	  /* a job, likewise */
	HOLDER_LAUNCHED,  /* whoever asked, and then the first job that enters it */
} Holder;

const char *holder_name(Holder holder);
bool holder_from_name(const char *name, Holder *holder);

typedef struct {
	/* The terms, which the client chooses. Lists hold texts, and a text may be NULL. */
	unsigned count;
	gint64 time;   /* or 0 for none */
	bool numbered; /* CUDA_VISIBLE_DEVICES holds integers even without confinement */
	char *command;
	GPtrArray *labels, *matches, *preferences;
	GPtrArray *alternatives; /* patterns, of which any one will do */
	char *as_tenant, *for_user;
	GPtrArray *for_groups;
	bool shared;	       /* the next three imply it */
	GArray *memory;	       /* gint64: no size, one for every GPU, or one for each */
	unsigned compute;      /* percent, or 0 */
	json_t *memory_by_gpu; /* a GPU's id to a size that goes before those; or NULL */
	bool by_launcher;      /* its processes will be the asker's, and not its user's */

	/* The circumstances, which the daemon fills in. */
	Holder holder;
	Person *asker;
	Person *user; /* whose lease it is: the asker again, unless that is a launcher */
	char *tenant; /* or NULL: root, and everyone where there are no tenants */
	char *token;  /* tells a request that is sent again from a new one */
	gint64 asked_at;
	Container *container;	/* with HOLDER_CONTAINER */
	Assignment *assignment; /* with a scheduler as its holder */
} Request;

Request *request_new(void);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/*
 * "user", "uid", "tenant", "launcher", and the terms under "request". Arguments can hold secrets,
 * so a viewer whose request it is not sees only the command's program.
 */
json_t *request_show(const Request *request, uid_t viewer);

/* Whether `uid` may act on the request and its lease. */
bool request_belongs_to(const Request *request, uid_t uid);

bool request_is_for_another(const Request *request);

/* Whose processes will use the lease: its container's, whoever becomes its job, or its user's. */
const Person *request_runner(const Request *request);

/* Whether its processes have a /dev and mounts of their own. */
bool request_is_contained(const Request *request);

/* The ids of the only GPUs that it can have; NULL or empty for any. */
GPtrArray *request_only(const Request *request);

/* "2 GPUs", "all GPUs", "5.0 GiB of 1 GPU". */
char *request_describe(const Request *request);

/* For hash tables. Two requests are the same if their asker and their token are. */
guint request_hash(const void *request);
gboolean request_equal(const void *a, const void *b);

/* request_terms.c: */

/* The terms alone. An unknown key is an error: it may be a condition that we would not honour. */
json_t *request_to_json(const Request *request);
Request *request_from_json(json_t *json, GError **error);

/* Fails as request_from_json would. */
bool request_check(const Request *request, GError **error);

/* A share as people write it: "5GiB", "1G,5G" or "any"; and "25" or "25%". */
bool request_add_sizes(Request *request, const char *text, GError **error);
bool request_set_compute(Request *request, const char *text, GError **error);

/* "PATTERN[:WEIGHT]" */
Pattern *request_parse_preference(const char *text, int *weight, GError **error);
