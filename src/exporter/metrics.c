#include "exporter/metrics.h"

#include "base/moment.h"
#include "base/text.h"
#include "exporter/accounts.h"
#include "version.h"

/* Adds a sample of a metric that is named nowhere else. */
#define ADD(page, name, help, labels, value)                  \
	({                                                    \
		static const Metric metric_ = { name, help }; \
		page_add(page, &metric_, labels, value);      \
	})

static const struct reading {
	const char *key;
	double divisor;
	Metric metric;
} readings[] = {
	{ "busy-percent", 100, { "gpu_busy_ratio", "Part of the time that it was at work." } },
	{ "memory-busy-percent",
	  100,
	  { "gpu_memory_busy_ratio", "Part of the time that its memory was read or written." } },
	{ "encoder-percent", 100, { "gpu_encoder_busy_ratio", "Load of its video encoder." } },
	{ "decoder-percent", 100, { "gpu_decoder_busy_ratio", "Load of its video decoder." } },
	{ "memory-used-bytes", 1, { "gpu_memory_used_bytes", "Its memory that is in use." } },
	{ "celsius", 1, { "gpu_temperature_celsius", "Its temperature." } },
	{ "power-milliwatts", 1000, { "gpu_power_watts", "The power that it draws." } },
	{ "power-limit-milliwatts",
	  1000,
	  { "gpu_power_limit_watts", "The most that it may draw." } },
	{ "ecc-memory-errors",
	  1,
	  { "gpu_corrected_memory_errors_total", "Errors that ECC has corrected in its memory." } },
};

static char *label_gpu(const json_t *gpu)
{
	g_autofree char *index = g_strdup_printf("%d", (int)json_get_number(gpu, "index"));

	return page_labels("gpu", json_get_text(gpu, "id"), "index", index, NULL);
}

static void add_identities(Page *page, json_t *gpus)
{
	json_each(gpu, gpus) {
		g_autofree char *which = label_gpu(gpu);
		g_autofree char *what = page_labels(
			"vendor", json_get_text(gpu, "vendor"), "name", json_get_text(gpu, "name"),
			"pci", json_get_text(gpu, "pci"), "parent", json_get_text(gpu, "parent"),
			"driver_version", json_get_text(gpu, "driver-version"), NULL);
		g_autofree char *labels = g_strjoin(",", which, *what ? what : NULL, NULL);

		ADD(page, "gpu_info", "What each GPU is.", labels, 1);
	}
}

static gint64 is_healthy(const json_t *status, const json_t *gpu)
{
	return text_same(json_get_text(gpu, "health"), "healthy");
}

static gint64 is_drained(const json_t *status, const json_t *gpu)
{
	return json_get_flag(gpu, "drained");
}

static gint64 count_leases(const json_t *status, const json_t *gpu)
{
	return (gint64)json_array_size(json_object_get(gpu, "leases"));
}

static gint64 memory_size(const json_t *status, const json_t *gpu)
{
	return json_get_number(gpu, "memory-bytes");
}

static gint64 memory_unreserved(const json_t *status, const json_t *gpu)
{
	return json_get_number(json_object_get(gpu, "sharing"), "unreserved-bytes");
}

static gint64 count_processes(const json_t *status, const json_t *gpu)
{
	const json_t *processes = json_object_get(gpu, "processes");

	return json_is_array(processes) ? (gint64)json_array_size(processes) : UNKNOWN;
}

/* Where a GPU's processes are not known, neither is it that none of them strays. */
static gint64 count_strays(const json_t *status, const json_t *gpu)
{
	gint64 count = 0;

	json_each(stray, json_object_get(status, "strays"))
		count += text_same(json_get_text(stray, "gpu"), json_get_text(gpu, "id"));
	return count > 0 || count_processes(status, gpu) != UNKNOWN ? count : UNKNOWN;
}

static const struct fact {
	gint64 (*find)(const json_t *status, const json_t *gpu);
	Metric metric;
} facts[] = {
	{ is_healthy, { "gpu_healthy", "1 if it works, and 0 if it has failed." } },
	{ is_drained, { "gpu_drained", "1 if an administrator has taken it out of service." } },
	{ count_leases, { "gpu_leases", "Leases on it." } },
	{ count_processes, { "gpu_processes", "Processes that use it." } },
	{ count_strays, { "gpu_strays", "Processes that use it without a lease." } },
	{ memory_size, { "gpu_memory_bytes", "The size of its memory." } },
	{ memory_unreserved,
	  { "gpu_memory_unreserved_bytes", "Its memory that is left for shares." } },
};

static void add_gpus(Page *page, const json_t *status)
{
	json_t *gpus = json_object_get(status, "gpus");

	add_identities(page, gpus);
	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
		json_each(gpu, gpus) {
			g_autofree char *labels = label_gpu(gpu);

			page_add(page, &facts[i].metric, labels,
				 (double)facts[i].find(status, gpu));
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(readings); i++) {
		json_each(gpu, gpus) {
			g_autofree char *labels = label_gpu(gpu);
			const gint64 value =
				json_get_number(json_object_get(gpu, "readings"), readings[i].key);

			page_add(page, &readings[i].metric, labels,
				 (double)value / readings[i].divisor);
		}
	}
}

static void add_host(Page *page, const json_t *status)
{
	const json_t *fence = json_object_get(status, "fence");

	ADD(page, "observer", "1 if the policy lets the exporter see everything.", NULL,
	    !json_get_flag(status, "filtered"));
	ADD(page, "confining", "1 if the kernel can keep jobs to their GPUs.", NULL,
	    !json_get_text(status, "unconfined-reason"));
	if (json_is_object(fence)) {
		ADD(page, "fence_enabled", "1 if the policy asks for the fence.", NULL,
		    json_get_flag(fence, "enabled"));
		ADD(page, "fence_up", "1 if the fence is up.", NULL, json_get_flag(fence, "up"));
	}
	ADD(page, "leases", "Leases that are held.", NULL,
	    (double)json_array_size(json_object_get(status, "leases")));
	ADD(page, "waiting_requests", "Requests in the queue.", NULL,
	    (double)json_array_size(json_object_get(status, "waiting")));
}

static void add_waits(Page *page, const json_t *counters)
{
	static const Metric waits = { "grant_wait_seconds",
				      "How long the requests that were granted had waited.",
				      "histogram" };
	const double grants = (double)json_get_number(counters, "grants");

	json_each(bucket, json_object_get(counters, "waits")) {
		g_autofree char *bound = g_strdup_printf(
			"le=\"%.15g\"", (double)json_get_number(bucket, "within-ms") / 1000);

		page_add_part(page, &waits, "_bucket", bound,
			      (double)json_get_number(bucket, "grants"));
	}
	page_add_part(page, &waits, "_bucket", "le=\"+Inf\"", grants);
	page_add_part(page, &waits, "_sum", NULL,
		      (double)json_get_number(counters, "wait-ms") / 1000);
	page_add_part(page, &waits, "_count", NULL, grants);
}

/* The `usual` words start at 0: rate() misses the first event of a series that starts at 1. */
static void add_counts(Page *page, const Metric *metric, const char *label, json_t *counts,
		       const char *const *usual)
{
	g_autoptr(json_t) all = json_object();
	const char *word;
	json_t *count;

	for (; *usual; usual++)
		json_object_set_new(all, *usual, json_integer(0));
	json_object_update(all, counts);
	json_object_foreach(all, word, count) {
		g_autofree char *labels = page_labels(label, word, NULL);

		page_add(page, metric, labels, (double)json_integer_value(count));
	}
}

static void add_counters(Page *page, const json_t *counters)
{
	static const Metric refusals = { "refusals_total", "Requests that were refused." };
	static const Metric ends = { "lease_ends_total", "Leases that have ended." };
	static const char *const codes[] = {
		"busy", "denied", "failed", "impossible", "limit", NULL
	};
	static const char *const reasons[] = { "abandoned", "expired",	   "failed",   "finished",
					       "idle",	    "over-memory", "released", NULL };

	ADD(page, "daemon_start_time_seconds", "When the daemon started, and its counters with it.",
	    NULL, (double)moment_read(json_get_text(counters, "since")) / SECOND);
	ADD(page, "grants_total", "Leases that were granted.", NULL,
	    (double)json_get_number(counters, "grants"));
	add_waits(page, counters);
	add_counts(page, &refusals, "code", json_object_get(counters, "refusals"), codes);
	add_counts(page, &ends, "reason", json_object_get(counters, "ends"), reasons);
}

GString *metrics_render(const json_t *status)
{
	const json_t *counters = json_object_get(status, "counters");
	Page page = { g_string_new(NULL) };

	ADD(&page, "up", "1 if the daemon answered.", NULL, status != NULL);
	ADD(&page, "exporter_build_info", "The exporter's version.",
	    "version=\"" GPUWARD_VERSION "\"", 1);
	if (!status)
		return page.text;
	add_host(&page, status);
	add_gpus(&page, status);
	accounts_add(&page, status);
	if (json_is_object(counters))
		add_counters(&page, counters);
	return page.text;
}
