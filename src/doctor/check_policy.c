/* The policy's file, and whether the daemon has it as it is now. */
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"

/* The daemon does not show its policy, but it does show what that makes of each GPU. */
static bool differs_for(const Gpu *own, const json_t *gpu)
{
	g_autoptr(json_t) labels = json_texts(own->labels);
	const char *mode = json_get_text(json_object_get(gpu, "sharing"), "mode");

	return own->ignored || !json_equal(labels, json_object_get(gpu, "labels")) ||
	       g_strcmp0(own->delegate, json_get_text(gpu, "delegated-to")) != 0 ||
	       (own->sharing && !text_same(mode, sharing_mode_name(own->sharing)));
}

static bool is_in_force(const Chart *chart)
{
	const json_t *fence = json_object_get(chart->status, "fence");

	if (fence && json_get_flag(fence, "enabled") != chart->policy->fence.enabled)
		return false;
	json_each(gpu, json_object_get(chart->status, "gpus")) {
		const Gpu *own = chart_own_gpu(chart, gpu);
		const bool comparable =
			!chart->blind && own && text_same(own->id, json_get_text(gpu, "id")) &&
			!json_get_text(gpu, "health-reason") && !json_get_flag(gpu, "drained") &&
			g_strcmp0(own->compute_mode, json_get_text(gpu, "compute-mode")) == 0 &&
			own->memory_bytes == json_get_number(gpu, "memory-bytes");

		if (comparable && differs_for(own, gpu))
			return false;
	}
	return true;
}

static void check_against_gpus(const Chart *chart, Verdict *verdict)
{
	g_autoptr(json_t) warnings = policy_warnings(chart->policy, chart->inventory);

	/* Those that begin with a GPU are about sharing, which has a check of its own. */
	json_each(warning, warnings) {
		const char *text = json_string_value(warning);

		if (g_str_has_suffix(text, "matches no GPU on this host"))
			verdict_find(verdict, AILMENT(NOTE, "policy-label-unused"),
				     chart_edit_policy(chart), "%s", text);
		else if (!g_str_has_prefix(text, "GPU "))
			verdict_find(verdict, AILMENT(WARNING, "policy-doubtful"),
				     chart_edit_policy(chart), "%s", text);
	}
}

static void check_contents(const Chart *chart, Verdict *verdict)
{
	const Policy *policy = chart->policy;
	const char *path = chart->policy_file->path;
	struct stat facts;

	if (stat(path, &facts) < 0)
		verdict_say(verdict, "there is no %s, so every user may lease every GPU", path);
	else if (S_ISREG(facts.st_mode) && facts.st_mode & S_IWOTH)
		verdict_find(verdict, AILMENT(WARNING, "policy-writable"),
			     cure("sudo chmod o-w %s", path), "every user may write to %s", path);
	else
		verdict_say(verdict, "%s is valid", path);
	if (!is_in_force(chart))
		verdict_find(verdict, AILMENT(WARNING, "policy-not-applied"),
			     cure("sudo gpuward reload"),
			     "the daemon still has an earlier policy than %s gives",
			     chart->policy_file->path);
	if (chart->inventory && !chart->blind) {
		check_against_gpus(chart, verdict);
		return;
	}
	array_foreach(const char, text, policy->warnings)
		verdict_find(verdict, AILMENT(WARNING, "policy-doubtful"), chart_edit_policy(chart),
			     "%s", text);
	if (policy->labels->len > 0)
		verdict_skip(verdict, "which GPUs the labels match: %s",
			     chart->blind ? BECAUSE_BLIND : BECAUSE_HUNG);
}

void check_policy(const Chart *chart, Verdict *verdict)
{
	const char *trouble = chart->policy_trouble;

	if (!trouble)
		check_contents(chart, verdict);
	else if (geteuid() != 0 && path_is_closed(chart->policy_file->path))
		verdict_skip(verdict, "the policy: %s", trouble);
	else
		verdict_find(verdict, AILMENT(ERROR, "policy-invalid"), chart_edit_policy(chart),
			     "%s; no daemon starts with it%s", trouble,
			     chart->status ? ", and the one that runs keeps its old policy" : "");
}
