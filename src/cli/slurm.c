#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/local.h"
#include "slurm/allotment.h"
#include "wire/client.h"

/* Slurm gives up on a launch that takes much longer. */
enum { PATIENCE_S = 8, EXIT_TASK_REFUSED = 3 };

static const Usage usage = {
	.synopsis = "gpuward slurm",
	.description =
		"Act as Slurm's Prolog, Epilog or TaskProlog, whichever the environment says:\n"
		"record a job in the ledger, end its lease, or give a task its variables.\n"
		"Slurm runs it through gpuward-slurm, which never lets it drain a node.",
	.examples = "  Prolog=/usr/local/bin/gpuward-slurm      (in slurm.conf)",
};

/* Takes the members. */
static json_t *make_message(const char *operation, const char *job, json_t *members)
{
	json_t *message = protocol_message(operation);

	json_object_set_new(message, "job", json_text(job));
	json_object_update_new(message, members);
	return message;
}

static bool prolog(const char *job, GError **error)
{
	const char *node = g_getenv("SLURMD_NODENAME") ?: "";
	g_autoptr(json_t) allotment = allotment_of_job(job, node, error);

	if (!allotment)
		return !*error;
	g_autoptr(json_t) message = make_message("prolog", job, g_steal_pointer(&allotment));

	json_object_update_new(message,
			       json_pack("{s:I, s:o, s:o, s:o}", "uid",
					 (json_int_t)text_to_number(g_getenv("SLURM_JOB_UID")),
					 "node", json_text(node), "squeue",
					 json_text_take(slurm_find_program("squeue")), "conf",
					 json_text(g_getenv("SLURM_CONF"))));
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);

	return result;
}

static bool epilog(const char *job, GError **error)
{
	g_autoptr(json_t) message = make_message("epilog", job, json_object());

	json_decref(client_ask_if_running(message));
	return true;
}

/* Slurm's device filter knows the GPUs of this very step, whatever its variables say. */
static json_t *list_open_nodes(void)
{
	const char *root = g_getenv("GPUWARD_ROOT") ?: "";
	g_autofree char *pattern =
		g_strconcat(root, "/dev/{nvidia[0-9]*,nvidia-caps/*,dri/renderD*}", NULL);
	json_t *nodes = json_array();
	glob_t found = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (access(found.gl_pathv[i],
			   strstr(found.gl_pathv[i], "-caps/") ? R_OK : R_OK | W_OK) == 0)
			json_array_append_new(nodes, json_text(found.gl_pathv[i] + strlen(root)));
	globfree(&found);
	return nodes;
}

static void print_line(const char *verb, const char *first, const char *second)
{
	g_autofree char *text = g_strjoin("=", first, second, NULL),
			*printable = text_printable(text);

	printf("%s %s\n", verb, printable);
}

static unsigned count_items(const char *list)
{
	g_auto(GStrv) items = g_strsplit(list ?: "", ",", -1);

	return g_strv_length(items);
}

/* Slurm may have counted files, but never too few. More are open where it confines nothing. */
static bool is_more_than_slurm_gave(const char *gpus)
{
	const unsigned given = MAX(count_items(g_getenv("CUDA_VISIBLE_DEVICES")),
				   count_items(g_getenv("ROCR_VISIBLE_DEVICES")));

	return given > 0 && count_items(gpus) > given;
}

/* With no lease. By their ids, because the task can also open the GPUs that are not Slurm's. */
static void select_without_lease(json_t *open)
{
	g_autoptr(PolicyFile) file = local_policy_file(NULL);
	g_autoptr(Inventory) inventory = NULL;
	g_autoptr(Policy) policy = local_read(file, &inventory, NULL);
	g_autoptr(GPtrArray) all = policy ? gres_gpus(inventory) : g_ptr_array_new(),
			     own = g_ptr_array_new();

	array_foreach(Gpu, gpu, all)
		if (gpu_is_from(gpu, VENDOR_NVIDIA) && gpu_computes_with(gpu, open))
			g_ptr_array_add(own, gpu);
	g_autofree char *ids = gpus_list_ids(own);

	if (own->len > 0 && !is_more_than_slurm_gave(ids))
		print_line("export", "CUDA_VISIBLE_DEVICES", ids);
}

static bool task_prolog(const char *job, GError **error)
{
	g_autoptr(json_t) nodes = list_open_nodes();
	g_autoptr(json_t) message = make_message("task", job, json_pack("{s:O}", "open", nodes));
	g_autoptr(json_t) grant = client_ask_if_running(message);
	const char *refusal = json_get_text(grant, "refusal"), *name;
	json_t *value;

	if (refusal) {
		print_line("print gpuward:", refusal, NULL);
		return fail(error, ERROR_BUSY, "%s", refusal);
	}
	if (!json_object_get(grant, "env") && g_getenv("CUDA_VISIBLE_DEVICES"))
		select_without_lease(nodes);
	if (is_more_than_slurm_gave(json_get_text(json_object_get(grant, "env"), "GPUWARD_GPUS")))
		return true;
	json_each(selector, json_object_get(grant, "unset"))
		print_line("unset", json_string_value(selector), NULL);
	json_object_foreach(json_object_get(grant, "env"), name, value)
		print_line("export", name, json_string_value(value));
	return true;
}

static void give_up(int number)
{
	_exit(EXIT_FAILURE);
}

static bool slurm(char **argv, GError **error)
{
	const char *context = g_getenv("SLURM_SCRIPT_CONTEXT"), *job = g_getenv("SLURM_JOB_ID");
	char **operands = options_parse(&usage, (const Option[]){ { 0 } }, argv, error);
	g_autoptr(GError) cause = NULL;

	if (!operands || !options_expect_end(operands, error))
		return false;
	signal(SIGALRM, give_up);
	alarm(PATIENCE_S);
	if (job && text_same(context, "prolog_task"))
		return task_prolog(job, error);
	if (job && text_same(context, "epilog_slurmd"))
		return epilog(job, error);
	if (!job || !text_same(context, "prolog_slurmd"))
		return fail(error, ERROR_INVALID,
			    "this is for Slurm to run, as its Prolog, Epilog or TaskProlog");
	return prolog(job, &cause) ||
	       fail(error, ERROR_FAILED, "job %s is not in the ledger: %s", job, cause->message);
}

static int status_of(const GError *error)
{
	return error_is(error, ERROR_BUSY)	? EXIT_TASK_REFUSED
	       : error_is(error, ERROR_INVALID) ? EXIT_USAGE
						: EXIT_FAILURE;
}

const Command slurm_command = { "slurm", "Act as Slurm's Prolog, Epilog or TaskProlog", slurm,
				status_of };
