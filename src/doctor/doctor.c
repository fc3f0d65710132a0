#include "doctor/doctor.h"

#include "base/text.h"
#include "doctor/check.h"
#include "doctor/inquiry.h"

/* A check may itself wait for an inquiry. */
#define CHECK_PATIENCE (INQUIRY_PATIENCE + 3 * SECOND)

static const struct row {
	const char *name;
	Check *check;
	bool needs_gpus;
} rows[] = {
	{ "driver", check_driver },
	{ "nvml", check_nvml, true },
	{ "nodes", check_nodes, true },
	{ "cgroups", check_cgroups },
	{ "daemon", check_daemon },
	{ "policy", check_policy },
	{ "fence", check_fence },
	{ "sharing", check_sharing, true },
	{ "compute-mode", check_compute_mode, true },
	{ "toolkit", check_toolkit, true },
	{ "static-cdi", check_exports, true },
	{ "podman", check_podman, true },
	{ "docker", check_docker, true },
	{ "nomad", check_nomad, true },
	{ "slurm", check_slurm, true },
};

typedef struct {
	const struct row *row;
	const Chart *chart;
} Order;

static json_t *run_check(const Host *host, const void *data)
{
	const Order *order = data;
	g_autoptr(Verdict) verdict = verdict_new(order->row->name);
	Chart chart = *order->chart;

	chart.host = host;
	if (!order->row->needs_gpus || json_array_size(chart.gpus) > 0)
		order->row->check(&chart, verdict);
	return verdict_to_json(verdict);
}

static json_t *await_check(const char *name, Inquiry *inquiry)
{
	g_autoptr(GError) error = NULL;
	json_t *result = inquiry_finish(inquiry, &error);

	if (result)
		return result;
	g_autoptr(Verdict) verdict = verdict_new(name);

	verdict_find(verdict, AILMENT(WARNING, "check-unfinished"),
		     cure("sudo dmesg --level=err,warn | tail"),
		     "this check did not finish: %s; a file system or a driver may be stuck",
		     error->message);
	return verdict_to_json(verdict);
}

/* Takes the check, and moves its findings to the report's. */
static void add_check(json_t *report, json_t *check)
{
	json_each(finding, json_object_get(check, "findings")) {
		json_array_append(json_object_get(report, "findings"), finding);
		if (!text_same(json_get_text(finding, "severity"), "note"))
			json_object_set_new(report, "healthy", json_false());
	}
	if (json_object_del(check, "findings") == 0)
		json_array_append(json_object_get(report, "checks"), check);
	json_decref(check);
}

json_t *doctor_examine(bool may_ask_daemon, GError **error)
{
	g_autoptr(Host) host = host_open(NULL, error);
	g_autoptr(Chart) chart = host ? chart_gather(host, may_ask_daemon, error) : NULL;
	Inquiry *inquiries[G_N_ELEMENTS(rows)];

	if (!chart)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		inquiries[i] =
			inquiry_start(host, run_check, &(Order){ &rows[i], chart }, CHECK_PATIENCE);
	json_t *report = json_pack("{s:b, s:[], s:[]}", "healthy", true, "checks", "findings");

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		add_check(report, await_check(rows[i].name, inquiries[i]));
	return report;
}
