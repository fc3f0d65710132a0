#include "cli/export_gres.h"

#include "base/array.h"
#include "base/text.h"
#include "cli/output.h"
#include "host/node_owner.h"
#include "slurm/allotment.h"

/* Like 2411, from "24.11" or "slurm-wlm 24.11.5"; or 0. */
static unsigned parse_version(const char *text)
{
	char *end = NULL;
	const guint64 year = g_ascii_strtoull(text + strcspn(text, G_CSET_DIGITS), &end, 10);

	return *end == '.' && year < 100 ? year * 100 + MIN(g_ascii_strtoull(end + 1, NULL, 10), 99)
					 : 0;
}

/* The other programs tell theirs only once they have read a slurm.conf. */
static unsigned find_version(json_t *warnings)
{
	g_autofree char *text = slurm_ask((const char *[]){ "slurmd", "-V", NULL }, NULL);
	const unsigned version = parse_version(text ?: "");

	if (!version)
		json_array_append_new(
			warnings,
			json_string(
				"slurmd does not tell its version, so this is for an old one; see --slurm-version"));
	return version;
}

static bool check(const GresOptions *options, const char *node, const Host *host,
		  const Inventory *inventory, GError **error)
{
	g_autoptr(json_t) report = json_pack("{s:[], s:[]}", "errors", "warnings");
	json_t *errors = json_object_get(report, "errors"),
	       *warnings = json_object_get(report, "warnings");
	g_autoptr(GPtrArray) units = gres_read(options->check, node, warnings, error);

	if (!units)
		return false;
	if (units->len == 0)
		return fail(error, ERROR_FAILED, "%s has no line for the node %s; see --node",
			    options->check, node);
	gres_check(options->check, units, host, inventory, report);
	if (options->json) {
		output_json(report);
	} else {
		json_each(found, errors)
			say("%s", json_get_text(found, "message"));
		output_as_warnings(warnings);
	}
	return json_array_size(errors) == 0 ||
	       fail(error, ERROR_FAILED,
		    "%s does not fit this host; 'gpuward export gres' writes one that does",
		    options->check);
}

static bool has_its_nodes(const Host *host, const Gpu *gpu)
{
	array_foreach(const Node, node, gpu->nodes)
		if (!node_owner_device(host, node->path))
			return false;
	return gpu->nodes->len > 0;
}

/*
 * One that has failed stays if it can, since Slurm drains a node that has fewer than slurm.conf
 * says.
 */
static GPtrArray *list_gpus(const Host *host, const Inventory *inventory, json_t *warnings)
{
	g_autoptr(GPtrArray) all = gres_gpus(inventory);
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, all) {
		const bool usable = has_its_nodes(host, gpu);

		if (usable)
			g_ptr_array_add(gpus, gpu);
		if (!usable || gpu_trouble(gpu))
			json_array_append_new(
				warnings,
				json_text_take(g_strdup_printf(
					"GPU %u is %s: %s", gpu->index,
					usable ? "listed, and has failed" : "left out",
					gpu_trouble(gpu) ?: "a node of it is missing from /dev")));
	}
	return gpus;
}

static bool write_file(const GresOptions *options, const char *node, const Host *host,
		       const Inventory *inventory, GError **error)
{
	g_autoptr(json_t) warnings = json_texts(inventory->warnings);
	g_autoptr(GPtrArray) gpus = list_gpus(host, inventory, warnings);
	const unsigned version =
		options->version ? parse_version(options->version) : find_version(warnings);

	if (options->version && !version)
		return fail(error, ERROR_INVALID, "--slurm-version is written like 24.11");
	g_autofree char *text =
		gpus->len > 0 ? gres_write(host, gpus, version, node, warnings) : NULL;

	output_as_warnings(warnings);
	if (!text)
		return fail(error, ERROR_FAILED,
			    "this host has no GPU for Slurm; see 'gpuward list'");
	return output_document("gres", text, options->output, options->json, error);
}

bool export_gres(const GresOptions *options, const Host *host, const Inventory *inventory,
		 GError **error)
{
	g_autofree char *name = host_name(host);
	g_autofree char *node =
		options->node ? text_printable(options->node) : g_strndup(name, strcspn(name, "."));

	return (options->check ? check : write_file)(options, node, host, inventory, error);
}
