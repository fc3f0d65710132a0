#include "cli/asking.h"

#include "base/exec.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/wait_view.h"
#include "wire/client.h"

typedef struct {
	char **command;
	WaitView *view;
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
	       !asking->memory && !asking->compute && !asking->shared && !asking->limits &&
	       !asking->numbered && !asking->tenant && !asking->for_user && !request->labels->len &&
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

static bool read_share(const Asking *asking, Request *request, GError **error)
{
	if (asking->compute && !request_set_compute(request, asking->compute, error)) {
		g_prefix_error(error, "--compute ");
		return false;
	}
	if (asking->memory && !request_add_sizes(request, asking->memory, error))
		return fail_within(error, "--memory");
	request->shared |= asking->shared != NULL;
	request->count = MAX(request->memory->len, 1);
	return true;
}

static json_t *apply_limits(const Asking *asking, GError **error)
{
	const GPtrArray *groups = asking->request->for_groups;
	g_autoptr(GString) bytes = file_load(asking->limits, PROTOCOL_MAX_REQUEST, error);
	g_autoptr(json_t) message = protocol_message("limits");

	if (!bytes)
		return NULL;
	json_object_update_new(message,
			       json_pack("{s:o, s:o, s:o*, s:o*}", "text",
					 json_text_take(text_decode(bytes->str, bytes->len)),
					 "file", json_text(asking->limits), "user",
					 asking->for_user ? json_text(asking->for_user) : NULL,
					 "groups", groups->len > 0 ? json_texts(groups) : NULL));
	return client_call(&(Call){ .message = message }, error);
}

static bool put_limits(const Asking *asking, json_t *terms, GError **error)
{
	static const char *const filled[] = { "gpus",	      "match-any",     "shared",
					      "memory-bytes", "memory-by-gpu", "compute-percent" };

	if (asking->gpus || asking->request->shared)
		return fail(
			error, ERROR_INVALID,
			"--limits says how many GPUs and how much of them, so no other option can");
	g_autoptr(json_t) result = apply_limits(asking, error);
	const json_t *request = json_object_get(result, "request");

	output_as_warnings(json_object_get(result, "warnings"));
	for (size_t i = 0; i < G_N_ELEMENTS(filled); i++)
		json_object_set(terms, filled[i], json_object_get(request, filled[i]));
	return result &&
	       (json_is_object(request) || fail(error, ERROR_DENIED, "%s gives %s no GPU",
						asking->limits, asking->for_user ?: "you"));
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
	return request_check(request, error) &&
	       (!asking->limits || put_limits(asking, json_object_get(message, "request"), error));
}

bool asking_read_wait(const Asking *asking, gint64 *wait, GError **error)
{
	*wait = asking->no_wait ? 0 : FOREVER;
	if (asking->wait && asking->no_wait)
		return fail(error, ERROR_INVALID, "--wait and --no-wait contradict each other");
	return !asking->wait || duration_parse(asking->wait, wait, error) ||
	       fail_within(error, "--wait");
}

static bool on_waiting(const char *reason, void *data, GError **error)
{
	Progress *progress = data;

	if (!progress->view->reason && progress->command && !exec_check(*progress->command, error))
		return false;
	wait_view_tell(progress->view, reason);
	return true;
}

static void on_tick(void *progress)
{
	wait_view_update(((Progress *)progress)->view);
}

json_t *asking_await(json_t *message, gint64 wait, char **command, GError **error)
{
	g_autofree char *token = protocol_token();
	g_auto(WaitView) view = { token };
	Call call = { .message = message,
		      .wait_until = wait == FOREVER ? FOREVER : g_get_monotonic_time() + wait,
		      .on_waiting = on_waiting,
		      .on_tick = isatty(STDERR_FILENO) ? on_tick : NULL,
		      .data = &(Progress){ command, &view } };
	g_autoptr(GError) refusal = NULL;

	json_object_set_new(message, "token", json_text(token));
	json_t *grant = client_call(&call, &refusal);

	if (refusal && (!command || !error_is(refusal, ERROR_BUSY) || exec_check(*command, error)))
		g_propagate_error(error, g_steal_pointer(&refusal));
	return grant;
}

json_t *asking_send(const Asking *asking, const char *operation, char **command, GError **error)
{
	g_autoptr(json_t) message = protocol_message(operation);
	gint64 wait = 0;

	return asking_put_request(asking, command, message, error) &&
			       asking_read_wait(asking, &wait, error)
		       ? asking_await(message, wait, command, error)
		       : NULL;
}

int asking_status_of(const GError *error)
{
	enum { EXIT_BUSY = 75 };

	if (error->domain == EXEC_ERROR)
		return error->code;
	return error_is(error, ERROR_BUSY) ? EXIT_BUSY : EXIT_REFUSED;
}
