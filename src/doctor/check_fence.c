/* Whether the fence stands as the policy wants it. */
#include "base/array.h"
#include "base/file.h"
#include "doctor/check.h"
#include "host/cgroup.h"
#include "host/fence.h"
#include "host/people.h"

#define OFF "it is off, so a process needs no lease to open a GPU"

static void judge_daemon_s_word(const json_t *fence, Verdict *verdict)
{
	const char *reason = json_get_text(fence, "reason");
	const bool up = json_get_flag(fence, "up");

	if (!json_get_flag(fence, "enabled"))
		verdict_say(verdict, OFF);
	else if (up && !reason)
		verdict_say(verdict, "it is up");
	else
		verdict_find(verdict,
			     up ? AILMENT(WARNING, "fence-failing")
				: AILMENT(ERROR, "fence-failing"),
			     cure("sudo gpuward reload"), "%s: %s",
			     up ? "the fence is up, and lacks something"
				: "the fence is not up, so a process needs no lease to open a GPU",
			     reason ?: "the daemon does not say why");
}

/* It outlives its daemon. */
static void ask_kernel(const Chart *chart, Verdict *verdict)
{
	g_autoptr(GError) error = NULL;
	autofd int hierarchy = cgroup_open_hierarchy(&error);
	const int standing = error ? -1 : fence_count(hierarchy, chart->socket, &error);
	const bool enabled = chart->policy->fence.enabled;

	if (error)
		verdict_skip(verdict, "whether it is up: %s", error->message);
	else if (standing > 0 && !enabled && !chart->policy_trouble)
		verdict_find(verdict, AILMENT(ERROR, "fence-left-up"),
			     cure("sudo gpuward fence down"),
			     "an earlier daemon's fence still stands, and the policy has none");
	else if (standing == 0 && enabled)
		verdict_find(
			verdict, AILMENT(ERROR, "fence-failing"), cure("sudo gpuward reload"),
			"the fence is not up, so a process needs no lease to open a GPU: no daemon has raised it");
	else
		verdict_say(verdict, standing > 0 ? "it is up" : OFF);
}

static void check_exempt_users(const Chart *chart, Verdict *verdict)
{
	g_autoptr(People) people = people_new();

	array_foreach(const char, name, chart->policy->fence.exempt_users) {
		g_autoptr(Person) person = people_by_name_or_number(people, name);

		if (person->uid == NO_ACCOUNT)
			verdict_find(verdict, AILMENT(NOTE, "fence-user-unknown"),
				     chart_edit_policy(chart),
				     "'exempt-users' has %s, who has no account here", name);
	}
}

void check_fence(const Chart *chart, Verdict *verdict)
{
	const json_t *fence = json_object_get(chart->status, "fence");

	if (fence)
		judge_daemon_s_word(fence, verdict);
	else if (geteuid() == 0 && chart->socket)
		ask_kernel(chart, verdict);
	else if (chart->policy->fence.enabled || chart->policy_trouble || chart->blind)
		verdict_skip(verdict, "whether it is up: that needs root, or a daemon that tells");
	else
		verdict_say(verdict, "the policy has none");
	if (chart->policy->fence.enabled)
		check_exempt_users(chart, verdict);
}
