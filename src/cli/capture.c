#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "core/mask.h"
#include "host/probe.h"
#include "version.h"

enum { CAPTURE_VERSION = 1 };

static const Usage usage = {
	.synopsis = "gpuward capture [--mask] [FILE]",
	.description =
		"Write all that discovery reads of this host as one file, or to stdout.\n"
		"Attach it to a report of a host that gpuward misreads. It holds nothing of\n"
		"users, jobs or the host's name.",
	.examples = "  sudo gpuward capture --mask host.json",
};

static json_t *make_capture(const Probe *probe)
{
	g_autoptr(Inventory) inventory = probe_inventory(probe);
	json_t *capture =
		json_pack("{s:i, s:s}", "capture", CAPTURE_VERSION, "gpuward", GPUWARD_VERSION);

	json_object_update(capture, json_object_get(probe->findings, "capture"));
	json_object_set_new(capture, "reading",
			    inventory_to_json(inventory, inventory->gpus, false));
	return capture;
}

static bool write_file(const char *path, const json_t *capture, GError **error)
{
	g_autofree char *text = json_dumps(capture, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	autofd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	return (fd >= 0 && fd_write_all(fd, text, strlen(text)) && fd_write_all(fd, "\n", 1)) ||
	       fail_errno(error, "cannot write %s", path);
}

static bool capture(char **argv, GError **error)
{
	const char *mask = NULL, *json = NULL;
	const Option options[] = {
		{ "mask", 0, NULL, "Replace serial numbers and UUIDs with made-up ones", &mask },
		{ "json", 0, NULL, "Print JSON, as it does in any case", &json },
		{ 0 },
	};
	char **operands = options_parse(&usage, options, argv, error);

	if (!operands || (*operands && !options_expect_end(operands + 1, error)))
		return false;
	g_autoptr(Probe) probe = probe_run((DiscoveryOptions){ DISCOVERY_CAPTURE }, error);

	if (!probe)
		return false;
	g_autoptr(json_t) result = make_capture(probe);

	if (mask)
		mask_capture(result);
	output_warnings(json_object_get(result, "reading"));
	if (*operands && !g_str_equal(*operands, "-"))
		return write_file(*operands, result, error);
	output_json(result);
	return true;
}

const Command capture_command = { "capture", "Record this host, for a bug report", capture };
