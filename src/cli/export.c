#include "base/array.h"
#include "base/text.h"
#include "cli/app_files.h"
#include "cli/command.h"
#include "cli/export_gres.h"
#include "cli/local.h"
#include "cli/output.h"
#include "nomad/job.h"
#include "oci/cdi.h"
#include "oci/edits.h"

static const Usage usage = {
	.synopsis = "gpuward export [OPTION...] cdi|gres|nomad-job APP.yaml [DEPLOYMENT.yaml]",
	.description =
		"cdi describes this host's GPUs for Podman and Docker, as the CDI devices\n" CDI_KIND
		"=INDEX, =ID and =all. A container that names one takes no\n"
		"lease, so this is for hosts where something else hands the GPUs out.\n\n"
		"gres writes Slurm's gres.conf for the GPUs that are delegated to it.\n\n"
		"nomad-job turns an application into a job for Nomad, with its labels,\n"
		"patterns and sites, or says which of them Nomad cannot express.",
	.examples = "  sudo gpuward export cdi --output /var/run/cdi/gpuward.json\n"
		    "  podman run --device " CDI_KIND "=0 IMAGE\n"
		    "  gpuward export gres --check /etc/slurm/gres.conf\n"
		    "  gpuward export nomad-job app.yaml deployment.yaml | nomad job run -",
};

/* A daemon remembers faults that a card does not show. */
static void add_past_faults(const Inventory *inventory, const json_t *status)
{
	json_each(known, json_object_get(status, "gpus")) {
		Gpu *gpu = inventory_gpu(inventory, json_get_text(known, "id"));

		if (gpu)
			text_set(&gpu->past_fault, json_get_text(known, "health-reason"));
	}
}

static GPtrArray *list_usable(const Host *host, const Inventory *inventory, json_t *warnings)
{
	GPtrArray *gpus = g_ptr_array_new();

	array_foreach(Gpu, gpu, inventory->gpus) {
		g_autofree char *objection = g_strdup(gpu_trouble(gpu)) ?: cdi_objection(host, gpu);

		if (!gpu->ignored && !objection)
			g_ptr_array_add(gpus, gpu);
		else if (!gpu->ignored)
			json_array_append_new(
				warnings, json_text_take(g_strdup_printf("GPU %u is left out: %s",
									 gpu->index, objection)));
	}
	return gpus;
}

static bool export_cdi(const char *output, const Host *host, const Inventory *inventory,
		       GError **error)
{
	g_autoptr(json_t) warnings = json_texts(inventory->warnings);
	g_autoptr(GPtrArray) gpus = list_usable(host, inventory, warnings);
	g_autoptr(json_t) spec = gpus->len > 0 ? cdi_static_spec(host, gpus, warnings) : NULL;

	array_foreach(const Gpu, gpu, gpus)
		if (output) {
			edits_link_nodes(host, gpu->nodes, warnings);
			edits_link_nodes(host, gpu->shared_nodes, warnings);
		}
	output_as_warnings(warnings);
	if (!spec)
		return fail(error, ERROR_FAILED,
			    "this host has no GPU to export; see 'gpuward list'");
	if (output)
		return cdi_write(output, spec, error);
	output_json(spec);
	return true;
}

/* Reads the host under its policy, and describes it in either format. */
static bool export_gpus(const GresOptions *options, bool as_gres, GError **error)
{
	g_autoptr(json_t) status = local_status();
	g_autoptr(PolicyFile) file = policy_file_new(json_get_text(status, "policy-file"));
	g_autoptr(Inventory) inventory = NULL;

	file->required = false;
	g_autoptr(Policy) policy = local_read(file, &inventory, error);
	g_autoptr(Host) host = policy ? host_open(NULL, error) : NULL;

	if (!host)
		return false;
	if (as_gres)
		return export_gres(options, host, inventory, error);
	add_past_faults(inventory, status);
	return export_cdi(options->output, host, inventory, error);
}

static bool export_job(char **files, const char *output, bool json, GError **error)
{
	g_autofree char *digest = NULL;
	g_autoptr(App) app = app_files_read(files, &digest, error);
	g_autofree char *job = app ? job_for_app(app, error) : NULL;

	return job && output_document("job", job, output, json, error);
}

static bool export_host(char **argv, GError **error)
{
	const char *output = NULL, *json = NULL;
	GresOptions gres = { 0 };
	const Option options[] = {
		{ "output", 'o', "FILE", "Replace this file, in one step", &output },
		{ "check", 0, "FILE", "gres: compare this gres.conf with the host instead",
		  &gres.check },
		{ "node", 0, "NAME", "gres: Slurm's name for this host", &gres.node },
		{ "slurm-version", 0, "N.N", "gres: for this Slurm (default: slurmd's)",
		  &gres.version },
		{ "json", 0, NULL, "Print JSON, as cdi does in any case", &json },
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands)
		return false;
	gres.output = output;
	gres.json = json;
	if (text_same(*operands, "gres"))
		return options_expect_end(operands + 1, error) && export_gpus(&gres, true, error);
	if (gres.check || gres.node || gres.version)
		return fail(error, ERROR_INVALID,
			    "--check, --node and --slurm-version are for 'gres'");
	if (text_same(*operands, "nomad-job"))
		return export_job(operands + 1, output, json, error);
	if (!text_same(*operands, "cdi"))
		return fail(error, ERROR_INVALID,
			    "the formats to export are 'cdi', 'gres' and 'nomad-job'");
	return options_expect_end(operands + 1, error) && export_gpus(&gres, false, error);
}

const Command export_command = { "export", "Write a CDI spec, a gres.conf, or a job for Nomad",
				 export_host };
