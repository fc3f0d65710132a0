#include "doctor/chart.h"

#include <errno.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/inquiry.h"
#include "doctor/verdict.h"
#include "host/probe.h"
#include "wire/client.h"
#include "wire/endpoint.h"

/* endpoint_find would make a user's private directory, where there is none yet. */
static char *find_socket(void)
{
	g_autofree char *private = endpoint_displaced(SYSTEM_SOCKET);

	return endpoint_chosen_socket()
		       ?: (private ? endpoint_find(NULL) : NULL) ?: g_strdup(SYSTEM_SOCKET);
}

/* A daemon whose backlog is full is as silent as one that takes the connection. */
static DaemonState knock(Chart *chart)
{
	autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	g_autoptr(GError) error = NULL;
	struct sockaddr_un address;

	if (!protocol_address(chart->socket, &address, &error)) {
		chart->daemon_trouble = g_strdup(error->message);
		return DAEMON_BARRED;
	}
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		const int cause = errno;

		chart->daemon_trouble = g_strdup(strerror(cause));
		return cause == ENOENT || cause == ECONNREFUSED ? DAEMON_ABSENT
		       : cause == EAGAIN			? DAEMON_SILENT
								: DAEMON_BARRED;
	}
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &chart->peer, &(socklen_t){ sizeof(chart->peer) });
	return chart->peer.uid == 0 || chart->peer.uid == geteuid() ? DAEMON_ANSWERS
								    : DAEMON_FOREIGN;
}

static json_t *send_operation(const Host *host, const void *operation)
{
	g_autoptr(json_t) message = protocol_message(operation);

	return client_ask_if_running(message) ?: json_object();
}

static json_t *ask(Chart *chart, const char *operation, gint64 patience)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) result = inquiry_finish(
		inquiry_start(chart->host, send_operation, operation, patience), &error);

	if (json_object_get(result, "gpus"))
		return g_steal_pointer(&result);
	text_set(&chart->daemon_trouble, error ? error->message : NULL);
	return NULL;
}

static const char *find_phrase(json_t *texts, const char *phrase)
{
	json_each(text, texts)
		if (strstr(json_string_value(text) ?: "", phrase))
			return json_string_value(text);
	return NULL;
}

/* `status` makes do with half a reading of the GPUs, and `list` waits for all of it. */
static void consult_daemon(Chart *chart)
{
	chart->socket = find_socket();
	chart->daemon = knock(chart);
	if (chart->daemon != DAEMON_ANSWERS)
		return;
	chart->status = ask(chart, "status", INQUIRY_PATIENCE);
	if (find_phrase(json_object_get(chart->status, "warnings"), "still being read")) {
		json_decref(ask(chart, "list", PROBE_PATIENCE + INQUIRY_PATIENCE));
		json_decref(chart->status);
		chart->status = ask(chart, "status", INQUIRY_PATIENCE);
	}
	if (!chart->status)
		chart->daemon = chart->daemon_trouble ? DAEMON_SILENT : DAEMON_REFUSES;
}

static json_t *try_policy(const Host *host, const void *file)
{
	g_autoptr(Policy) policy = policy_file_load(file, host, NULL, NULL);

	return json_pack("{s:b}", "valid", policy != NULL);
}

/* A child goes first, in case the file is on a server that is away. */
static void read_policy(Chart *chart)
{
	PolicyFile *file = policy_file_new(json_get_text(chart->status, "policy-file"));
	g_autoptr(GError) error = NULL;

	file->required = false;
	g_autoptr(json_t) trial = inquiry_finish(
		inquiry_start(chart->host, try_policy, file, INQUIRY_PATIENCE), &error);

	if (!trial)
		fail_within(&error, "cannot read %s", file->path);
	chart->policy_file = file;
	chart->policy = trial ? policy_file_load(file, chart->host, NULL, &error) : NULL;
	chart->policy = chart->policy ?: policy_new();
	chart->policy_trouble = error ? g_strdup(error->message) : NULL;
}

static bool is_closed_to_us(const Host *host, const Gpu *gpu)
{
	const Node *node = gpu->nodes->len > 0 ? gpu->nodes->pdata[0] : NULL;

	return node && !gpu->ignored && gpu_is_from(gpu, VENDOR_NVIDIA) &&
	       faccessat(host->fd, node->path + 1, R_OK | W_OK, 0) < 0 && errno != ENOENT;
}

static bool read_gpus(Chart *chart, GError **error)
{
	g_autoptr(Probe) probe = probe_run(
		(DiscoveryOptions){ .extra_drivers = chart->policy->extra_drivers }, error);

	if (!probe)
		return false;
	chart->inventory = probe_inventory(probe);
	policy_apply(chart->policy, chart->inventory);
	array_foreach(const Gpu, gpu, chart->inventory->gpus)
		chart->blind |= is_closed_to_us(chart->host, gpu);
	return true;
}

static json_t *describe_sharing(const Chart *chart, const Gpu *gpu)
{
	const char *warning = chart->blind ? NULL : sharing_warning(&chart->policy->sharing, gpu);
	const char *objection = chart->blind ? NULL : gpu->ineligible;

	if (!gpu->sharing)
		return json_null();
	return json_pack("{s:s, s:s, s:o, s:o}", "mode", sharing_mode_name(gpu->sharing), "state",
			 objection ? "ineligible" : "inactive", "reason", json_text(objection),
			 "warning", json_text(warning));
}

/* What NVML keeps from us is no fault of a card's. */
static void describe_own_reading(Chart *chart)
{
	chart->gpus = json_array();
	chart->warnings = json_texts(chart->inventory->warnings);
	array_foreach(const Gpu, gpu, chart->inventory->gpus) {
		if (gpu->ignored)
			continue;
		json_t *json = gpu_to_json(gpu);

		if (is_closed_to_us(chart->host, gpu) && !gpu->silent &&
		    strstr(gpu_trouble(gpu) ?: "", "NVML"))
			json_object_set_new(json, "health-reason", json_null());
		json_object_set_new(json, "sharing", describe_sharing(chart, gpu));
		json_array_append_new(chart->gpus, json);
	}
}

/* An idle daemon polls nothing, so we may be the first to see a fault. */
static void adopt_daemon_s_reading(Chart *chart)
{
	json_each(gpu, chart->gpus) {
		const Gpu *own = chart->blind ? NULL : chart_own_gpu(chart, gpu);

		if (own && own->fault && !json_get_text(gpu, "health-reason"))
			json_object_set_new(gpu, "health-reason", json_text(own->fault));
	}
}

Chart *chart_gather(const Host *host, bool may_ask_daemon, GError **error)
{
	g_autoptr(Chart) chart = g_new0(Chart, 1);

	chart->host = host;
	if (may_ask_daemon)
		consult_daemon(chart);
	read_policy(chart);
	chart->gpus = json_incref(json_object_get(chart->status, "gpus"));
	chart->warnings = json_incref(json_object_get(chart->status, "warnings"));

	/* A driver that has hung would keep one more process for ever. */
	if (!chart_warning(chart, "not answering") && !read_gpus(chart, error))
		return NULL;
	if (chart->status)
		adopt_daemon_s_reading(chart);
	else
		describe_own_reading(chart);
	return g_steal_pointer(&chart);
}

void chart_free(Chart *chart)
{
	g_free(chart->socket);
	g_free(chart->daemon_trouble);
	json_decref(chart->status);
	g_clear_pointer(&chart->policy_file, policy_file_free);
	g_clear_pointer(&chart->policy, policy_free);
	g_free(chart->policy_trouble);
	g_clear_pointer(&chart->inventory, inventory_free);
	json_decref(chart->gpus);
	json_decref(chart->warnings);
	g_free(chart);
}

bool chart_has_root_daemon(const Chart *chart)
{
	return chart->status && chart->peer.uid == 0;
}

const Gpu *chart_own_gpu(const Chart *chart, const json_t *gpu)
{
	const Gpu *in_its_place = NULL;

	if (!chart->inventory)
		return NULL;
	array_foreach(const Gpu, own, chart->inventory->gpus) {
		if (text_same(own->id, json_get_text(gpu, "id")))
			return own;
		if (text_same(own->pci, json_get_text(gpu, "pci")) && !own->part_of)
			in_its_place = own;
	}
	return in_its_place;
}

const json_t *chart_nvidia_gpu(const Chart *chart)
{
	json_each(gpu, chart->gpus)
		if (text_same(json_get_text(gpu, "vendor"), VENDOR_NVIDIA) &&
		    json_array_size(json_object_get(gpu, "nodes")) > 0)
			return gpu;
	return NULL;
}

bool chart_delegates_to(const Chart *chart, const char *scheduler)
{
	array_foreach(const Label, label, chart->policy->labels)
		if (text_same(label->delegate, scheduler))
			return true;
	json_each(gpu, chart->gpus)
		if (text_same(json_get_text(gpu, "delegated-to"), scheduler))
			return true;
	return false;
}

const char *chart_warning(const Chart *chart, const char *phrase)
{
	return find_phrase(chart->warnings, phrase);
}

char *chart_edit_policy(const Chart *chart)
{
	return cure("sudoedit %s && sudo gpuward reload", chart->policy_file->path);
}
