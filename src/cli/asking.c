#include "cli/asking.h"

#include "base/exec.h"
#include "base/text.h"

#include "wire/client.h"

typedef struct {
	char **command;
	char *last_reason;
} Progress;

Asking asking_new(void)
{
	return (Asking){ .request = request_new() };
}

void asking_clear(Asking *asking)
{
	request_free(asking->request);
}

bool asking_is_empty(const Asking *asking)
{
	const Request *request = asking->request;

	return !asking->gpus && !asking->time && !asking->wait && !asking->no_wait &&
	       !asking->memory && !asking->compute && !asking->shared && !asking->numbered &&
	       !asking->tenant && !asking->for_user && !request->labels->len &&
	       !request->matches->len && !request->preferences->len && !request->for_groups->len;
}

static bool read_count(const char *text, unsigned *count, GError **error)
{
	guint64 number = REQUEST_ALL;

	if (!g_str_equal(text, "all") &&
	    !g_ascii_string_to_unsigned(text, 10, 1, REQUEST_MAX_GPUS, &number, NULL))
		return fail(error, ERROR_INVALID, "--gpus takes 1 to %d or 'all', not '%s'",
			    REQUEST_MAX_GPUS, text);
	*count = number;
	return true;
}

static bool read_sizes(const char *text, GArray *sizes, GError **error)
{
	g_auto(GStrv) items = g_strsplit(*text ? text : " ", ",", -1);

	for (char **item = items; *item; item++) {
		gint64 size = MEMORY_ANY;

		if (g_ascii_strcasecmp(g_strstrip(*item), "any") != 0 &&
		    !size_parse(*item, &size, error))
			return fail_within(error, "--memory");
		g_array_append_val(sizes, size);
	}
	return true;
}

static bool read_share(const Asking *asking, Request *request, GError **error)
{
	g_autofree char *percent = g_strdup(asking->compute ?: "");
	guint64 compute = 0;

	if (g_str_has_suffix(percent, "%"))
		percent[strlen(percent) - 1] = '\0';
	if (asking->compute && !g_ascii_string_to_unsigned(percent, 10, 1, 100, &compute, NULL))
		return fail(error, ERROR_INVALID,
			    "--compute takes a whole percentage, 1 to 100, not '%s'",
			    asking->compute);
	if (asking->memory && !read_sizes(asking->memory, request->memory, error))
		return false;
	request->compute = compute;
	request->shared = asking->shared || asking->memory || asking->compute;
	request->count = MAX(request->memory->len, 1);
	return true;
}

bool asking_put_request(const Asking *asking, char **command, json_t *message, GError **error)
{
	Request *request = asking->request;

	if (!read_share(asking, request, error))
		return false;
	if (asking->gpus && !read_count(asking->gpus, &request->count, error))
		return false;
	if (asking->time && !duration_parse(asking->time, &request->time, error))
		return fail_within(error, "--time");
	if (asking->time && request->time < MILLISECOND)
		return fail(error, ERROR_INVALID, "--time must be at least 1ms");
	if (command) {
		g_autofree char *words = g_strjoinv(" ", command);

		request->command = text_shorten(words, REQUEST_MAX_COMMAND);
	}
	request->numbered = asking->numbered;
	request->as_tenant = g_strdup(asking->tenant);
	request->for_user = g_strdup(asking->for_user);
	json_object_set_new(message, "request", request_to_json(request));

	/* A mistake in a pattern need not wait for a daemon. */
	g_autoptr(Request) checked = request_from_json(json_object_get(message, "request"), error);

	return checked;
}

static bool read_wait(const Asking *asking, gint64 *until, GError **error)
{
	gint64 wait = 0;

	if (asking->wait && asking->no_wait)
		return fail(error, ERROR_INVALID, "--wait and --no-wait contradict each other");
	if (asking->wait && !duration_parse(asking->wait, &wait, error))
		return fail_within(error, "--wait");
	*until = asking->wait || asking->no_wait ? g_get_monotonic_time() + wait : FOREVER;
	return true;
}

static bool on_waiting(const char *reason, void *data, GError **error)
{
	Progress *progress = data;

	if (!progress->last_reason && progress->command && !exec_check(*progress->command, error))
		return false;
	if (g_strcmp0(reason, progress->last_reason) != 0)
		say("waiting: %s", reason);
	g_free(progress->last_reason);
	progress->last_reason = g_strdup(reason);
	return true;
}

json_t *asking_send(const Asking *asking, const char *operation, char **command, GError **error)
{
	g_autoptr(json_t) message = protocol_message(operation);
	Progress progress = { .command = command };
	Call call = { .message = message, .on_waiting = on_waiting, .data = &progress };

	if (!asking_put_request(asking, command, message, error) ||
	    !read_wait(asking, &call.wait_until, error))
		return NULL;
	json_object_set_new(message, "token", json_text_take(protocol_token()));
	g_autoptr(GError) refusal = NULL;
	json_t *grant = client_call(&call, &refusal);

	g_free(progress.last_reason);
	if (refusal && (!command || !error_is(refusal, ERROR_BUSY) || exec_check(*command, error)))
		g_propagate_error(error, g_steal_pointer(&refusal));
	return grant;
}
