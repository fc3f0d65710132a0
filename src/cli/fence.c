#include "host/fence.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "host/cgroup.h"
#include "wire/endpoint.h"

static const Usage usage = {
	.synopsis = "gpuward fence [--json] [down]",
	.description =
		"Ask the kernel whether the fence is up, or take it down. This needs root, and\n"
		"no daemon. If the policy enables the fence, a reload or the daemon's next\n"
		"start raises it again.",
	.examples = "  sudo gpuward fence\n"
		    "  sudo gpuward fence down",
};

/* Where there is no hierarchy to attach it to, there is no fence. */
static int count_fences(bool take_down, GError **error)
{
	g_autofree char *socket_path = endpoint_chosen_socket();
	g_autoptr(GError) absence = NULL;
	autofd int hierarchy_fd = cgroup_open_hierarchy(&absence);

	if (absence) {
		say("warning: %s", absence->message);
		return 0;
	}
	return (take_down ? fence_take_down : fence_count)(hierarchy_fd, socket_path, error);
}

static bool fence(char **argv, GError **error)
{
	const char *json = NULL;
	char **operands =
		options_parse(&usage, (const Option[]){ JSON_OPTION(&json), { 0 } }, argv, error);
	const bool down = operands && text_same(*operands, "down");

	if (!operands || !options_expect_end(operands + down, error))
		return false;
	if (geteuid() != 0)
		return fail(error, ERROR_DENIED,
			    "only root can do this; 'gpuward status' shows the fence to anyone");
	const int stood = count_fences(down, error);
	g_autoptr(json_t) result = json_pack("{s:b}", "up", stood > 0 && !down);

	if (stood < 0)
		return false;
	if (json)
		output_json(result);
	else
		puts(!stood ? "The fence is not up."
		     : down ? "The fence is down."
			    : "The fence is up.");
	return true;
}

const Command fence_command = { "fence", "Show the fence, or take it down", fence };
