/* A request: who asks, for how many GPUs, and for how long. */
#pragma once

#include <sys/types.h>

#include "base/json.h"

enum {
	REQUEST_ALL = 0, /* as a count: every GPU that can be used */
	REQUEST_MAX_GPUS = 65536,
	REQUEST_MAX_COMMAND = 256, /* bytes; the command is only for people to read */
	REQUEST_MAX_TOKEN = 64,
};

/* What keeps a lease alive. */
typedef enum {
	HOLDER_PROCESS, /* its processes */
	HOLDER_TIMED,	/* its deadline */
} Holder;

const char *holder_name(Holder holder);
bool holder_from_name(const char *name, Holder *holder);

typedef struct {
	/* The terms, which the client chooses. */
	unsigned count;
	gint64 time;   /* or 0 for no limit */
	bool numbered; /* CUDA_VISIBLE_DEVICES holds integers even without confinement */
	char *command; /* or NULL */

	/* The circumstances, which the daemon fills in. */
	Holder holder;
	uid_t uid;
	char *user;
	char *token; /* tells a request that is sent again from a new one */
	gint64 asked_at;
} Request;

Request *request_new(void);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* The terms alone. An unknown key is an error: it may be a condition that we would not honour. */
json_t *request_to_json(const Request *request);
Request *request_from_json(json_t *json, GError **error);

/* The terms as `viewer` may see them. Arguments can hold secrets, so others see only the program.
 */
json_t *request_show(const Request *request, uid_t viewer);

/* Whether `uid` may act on the request and its lease. */
bool request_belongs_to(const Request *request, uid_t uid);

/* "2 GPUs", "all GPUs". */
char *request_describe(const Request *request);

/* For hash tables. Two requests are the same if their user and their token are. */
guint request_hash(const void *request);
gboolean request_equal(const void *a, const void *b);
