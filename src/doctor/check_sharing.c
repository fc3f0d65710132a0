/* What shares need: MPS, and the right compute mode. */
#include <errno.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "host/mps/mps.h"
#include "wire/protocol.h"

/* Where every CUDA program looks for MPS unless it is told otherwise. */
#define USUAL_PIPES "/tmp/nvidia-mps"

enum { FIRST_WITH_NAMESPACES = 615 };

/* 0, or the errno. mps_listener would hide that, and bring libacl into `gpuward`. */
static int knock(const char *directory, const char *name)
{
	autofd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	g_autofree char *path = g_build_filename(directory, name, NULL);
	struct sockaddr_un address;

	if (!protocol_address(path, &address, NULL))
		return ENAMETOOLONG;
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : errno;
}

static char *start_mps(const MpsDaemon *daemon)
{
	return cure("sudo -u %s env CUDA_MPS_PIPE_DIRECTORY=%s " MPS_PROGRAM " -d",
		    daemon->user ?: "root", daemon->pipe_directory);
}

/* With no daemon to ask, the words that it would have. */
static char *find_obstacle(const MpsDaemon *daemon, Verdict *verdict)
{
	g_autofree char *program = g_find_program_in_path(MPS_PROGRAM);

	if (!program)
		return g_strdup(MPS_PROGRAM
				" is not in PATH; install it, or share by 'mode: time-slice'");
	const int cause = daemon ? knock(daemon->pipe_directory, daemon->socket) : 0;

	if (cause == EACCES)
		verdict_skip(verdict, "the MPS daemon in %s: it is closed to you",
			     daemon->pipe_directory);
	else if (cause)
		return g_strdup_printf("no MPS daemon answers at %s/%s", daemon->pipe_directory,
				       daemon->socket);
	return NULL;
}

static bool check_mps(const Chart *chart, const json_t *gpu, Verdict *verdict)
{
	const Gpu *own = chart_own_gpu(chart, gpu);
	const MpsDaemon *daemon = own ? own->mps_daemon : NULL;
	const char *version = json_get_text(gpu, "driver-version");
	g_autofree char *reason =
		chart->status ? g_strdup(json_get_text(json_object_get(gpu, "sharing"), "reason"))
			      : find_obstacle(daemon, verdict);

	if (reason && strstr(reason, "PATH"))
		verdict_find_on(verdict, gpu, AILMENT(ERROR, "mps-missing"),
				cure("sudo apt-get install nvidia-cuda-mps"), "%s", reason);
	else if (reason && strstr(reason, "no MPS daemon answers"))
		verdict_find_on(verdict, gpu, AILMENT(ERROR, "mps-daemon-down"),
				daemon ? start_mps(daemon) : chart_edit_policy(chart), "%s",
				reason);
	else if (reason)
		verdict_find_on(verdict, gpu, AILMENT(ERROR, "mps-failing"),
				daemon ? chart_edit_policy(chart) : cure("gpuward status"), "%s",
				reason);
	else if (chart->policy->sharing.namespaces && !daemon && version &&
		 g_ascii_strtoll(version, NULL, 10) < FIRST_WITH_NAMESPACES)
		verdict_find_on(
			verdict, gpu, AILMENT(ERROR, "mps-too-old"), chart_edit_policy(chart),
			"the policy's 'namespaces' needs driver %d or later, and this is %s; take it out",
			FIRST_WITH_NAMESPACES, version);
	else
		return true;
	return false;
}

static void check_usual_pipes(const Chart *chart, Verdict *verdict)
{
	if (!chart_nvidia_gpu(chart) || chart->policy_trouble || knock(USUAL_PIPES, "control") != 0)
		return;
	array_foreach(const MpsDaemon, daemon, chart->policy->sharing.daemons)
		if (g_str_has_prefix(daemon->pipe_directory, USUAL_PIPES))
			return;
	verdict_find(
		verdict, AILMENT(WARNING, "mps-unlisted"), cure("echo quit | sudo " MPS_PROGRAM),
		"an MPS daemon that the policy does not name listens in " USUAL_PIPES
		", so it gets every CUDA program, and a second user's waits without a word; stop it, or list it under 'mps: daemons'");
}

void check_sharing(const Chart *chart, Verdict *verdict)
{
	unsigned by_mps = 0, by_slices = 0;

	json_each(gpu, chart->gpus) {
		const json_t *sharing = json_object_get(gpu, "sharing");
		const char *mode = json_get_text(sharing, "mode"),
			   *reason = json_get_text(sharing, "reason") ?: "";

		if (!mode || json_get_text(gpu, "health-reason"))
			continue;
		if (!text_same(json_get_text(sharing, "state"), "ineligible")) {
			by_mps += g_str_equal(mode, "mps") && check_mps(chart, gpu, verdict);
			by_slices += !g_str_equal(mode, "mps");
		} else if (!strstr(reason, "compute mode") && !strstr(reason, "max-leases")) {
			verdict_find_on(verdict, gpu, AILMENT(WARNING, "sharing-ineligible"),
					chart_edit_policy(chart), "it is not shared, because %s",
					reason);
		}
	}
	if (by_mps)
		verdict_say(verdict, "%u GPU%s can be shared through MPS", by_mps, plural(by_mps));
	if (by_slices)
		verdict_say(verdict, "%u GPU%s can be shared by time slices", by_slices,
			    plural(by_slices));
	check_usual_pipes(chart, verdict);
}

static void check_mode(const Chart *chart, const json_t *gpu, Verdict *verdict)
{
	const json_t *sharing = json_object_get(gpu, "sharing");
	const char *warning = json_get_text(sharing, "warning");
	g_autofree char *reset =
		cure("sudo nvidia-smi -i %s -c DEFAULT", json_get_text(gpu, "pci"));

	if (text_same(json_get_text(gpu, "compute-mode"), "Prohibited"))
		verdict_find_on(verdict, gpu, AILMENT(ERROR, "compute-mode-prohibited"),
				g_steal_pointer(&reset),
				"its compute mode is Prohibited, which allows no CUDA program");
	else if (strstr(json_get_text(sharing, "reason") ?: "", "time slices need"))
		verdict_find_on(verdict, gpu, AILMENT(WARNING, "compute-mode-exclusive"),
				g_steal_pointer(&reset), "it is not shared, because %s",
				json_get_text(sharing, "reason"));
	else if (warning)
		verdict_find_on(verdict, gpu, AILMENT(NOTE, "compute-mode-open"),
				chart_edit_policy(chart),
				"%s; 'mps: {set-compute-mode: true}' prevents that", warning);
}

void check_compute_mode(const Chart *chart, Verdict *verdict)
{
	g_autoptr(GString) modes = g_string_new(NULL);

	json_each(gpu, chart->gpus) {
		const char *mode = json_get_text(gpu, "compute-mode");

		if (!mode)
			continue;
		if (!strstr(modes->str, mode))
			text_append_item(modes, ", ", "%s", mode);
		check_mode(chart, gpu, verdict);
	}
	if (modes->len > 0)
		verdict_say(verdict, "%s", modes->str);
	else if (chart_nvidia_gpu(chart))
		verdict_skip(verdict, "the compute mode: %s",
			     !chart->status && chart->blind ? BECAUSE_BLIND
							    : "NVML does not tell it");
}
