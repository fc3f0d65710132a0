/* The daemon, and whether the kernel lets it confine jobs. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "doctor/check.h"
#include "host/cgroup.h"
#include "host/device_filter.h"
#include "wire/endpoint.h"

static bool exists(const char *path, const char *suffix)
{
	g_autofree char *whole = g_strconcat(path, suffix, NULL);

	return access(whole, F_OK) == 0;
}

static bool has_unit(const Chart *chart)
{
	g_autoptr(GError) advice = NULL;

	return text_same(chart->socket, SYSTEM_SOCKET) &&
	       !endpoint_may_start(chart->socket, &advice) && strstr(advice->message, "systemctl");
}

/* A daemon removes its socket only when it holds nothing. */
static void check_absence(const Chart *chart, Verdict *verdict)
{
	const bool unit = has_unit(chart), managed = unit || exists(chart->socket, MARK_SUFFIX);
	const bool ours = geteuid() != 0 && endpoint_may_start(chart->socket, NULL);

	if (managed || exists(chart->socket, ""))
		verdict_find(verdict, AILMENT(ERROR, "daemon-down"),
			     unit      ? cure("sudo systemctl start gpuward")
			     : managed ? cure("sudo setsid --fork gpuward-daemon")
			     : ours    ? cure("gpuward status")
				       : cure("sudo gpuward status"),
			     "no daemon listens at %s, and %s", chart->socket,
			     managed ? "this host's is not started on demand"
				     : "the last one may have left leases behind");
	else
		verdict_say(verdict, "none runs, and the first request starts one");
}

static bool is_stopped(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
	g_autofree char *status = file_read(AT_FDCWD, path);

	return status && strstr(status, "\nState:\tT");
}

static void report_silence(const Chart *chart, Verdict *verdict)
{
	g_autofree char *pid = g_strdup_printf("%d", chart->peer.pid);
	const bool stopped = is_stopped(chart->peer.pid);

	verdict_find(verdict, AILMENT(ERROR, "daemon-silent"),
		     stopped	       ? cure("sudo kill -CONT %s", pid)
		     : has_unit(chart) ? cure("sudo systemctl restart gpuward")
		     : chart->peer.pid ? cure("sudo kill -KILL %s", pid)
				       : cure("sudo fuser -v %s", chart->socket),
		     "the daemon at %s %s: %s; restarting it disturbs no job", chart->socket,
		     stopped ? "is stopped" : "does not serve", chart->daemon_trouble);
}

static void report_presence(const Chart *chart, Verdict *verdict)
{
	g_autofree char *displaced = endpoint_displaced(chart->socket);
	const size_t leases = json_array_size(json_object_get(chart->status, "leases"));

	verdict_say(verdict, "%s runs %s, and shows %zu lease%s",
		    chart->peer.uid == 0 ? "root's" : "your own",
		    exists(chart->socket, MARK_SUFFIX) ? "for good" : "on demand", leases,
		    plural(leases));
	if (displaced)
		verdict_find(
			verdict, AILMENT(WARNING, "daemon-displaced"),
			cure("GPUWARD_SOCKET=%s gpuward status", displaced),
			"root's daemon knows nothing of your own one's leases, and can grant their GPUs again; release those, and yours ends");
}

/* Only root's socket is for everyone. */
static char *open_socket(const Chart *chart)
{
	g_autofree char *directory = g_path_get_dirname(chart->socket);
	struct stat facts;
	const bool is_root_s =
		stat(chart->socket, &facts) == 0 && S_ISSOCK(facts.st_mode) && facts.st_uid == 0;

	if (!is_root_s && !g_str_equal(chart->socket, SYSTEM_SOCKET))
		return cure("unset GPUWARD_SOCKET");
	return cure("sudo chmod a+x %s && sudo chmod a+rw %s", directory, chart->socket);
}

void check_daemon(const Chart *chart, Verdict *verdict)
{
	g_autofree char *chosen = endpoint_chosen_socket();

	switch (chart->daemon) {
	case DAEMON_ELSEWHERE:
		verdict_skip(verdict, "the daemon: GPUWARD_ROOT is set, and GPUWARD_SOCKET is not");
		break;
	case DAEMON_ABSENT:
		check_absence(chart, verdict);
		break;
	case DAEMON_BARRED:
		verdict_find(verdict, AILMENT(ERROR, "daemon-unreachable"), open_socket(chart),
			     "you cannot connect to %s: %s", chart->socket, chart->daemon_trouble);
		break;
	case DAEMON_FOREIGN:
		verdict_find(
			verdict, AILMENT(ERROR, "daemon-foreign"),
			chosen ? cure("unset GPUWARD_SOCKET") : cure("sudo rm %s", chart->socket),
			"the daemon at %s is user %u's, and clients trust only root's or their own",
			chart->socket, chart->peer.uid);
		break;
	case DAEMON_SILENT:
		report_silence(chart, verdict);
		break;
	case DAEMON_REFUSES:
		verdict_find(
			verdict, AILMENT(ERROR, "daemon-silent"), cure("gpuward status"),
			"the daemon at %s turns you away, as when you have too many requests open; 'gpuward status' says why",
			chart->socket);
		break;
	case DAEMON_ANSWERS:
		report_presence(chart, verdict);
	}
}

static char *mend_hierarchy(const char *trouble)
{
	g_autofree char *mount = g_strndup(trouble, strcspn(trouble, " "));

	if (strstr(trouble, "read-only"))
		return cure("sudo mount -o remount,bind,rw %s", mount);
	if (*mount == '/')
		return cure("sudo umount --lazy %s && sudo mount -t cgroup2 cgroup2 %s", mount,
			    mount);
	if (access("/sys/fs/cgroup/devices", F_OK) < 0)
		return cure("sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup");
	return cure(
		"sudo mount -o remount,rw /sys/fs/cgroup && sudo mkdir -p /sys/fs/cgroup/unified"
		" && sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified");
}

/* As a daemon would find it, if we started one. The trial program is attached to nothing. */
static void try_confinement(Verdict *verdict)
{
	g_autoptr(GError) error = NULL;
	autofd int hierarchy = cgroup_open_hierarchy(&error);
	DeviceFilters *filters = !error && geteuid() == 0 ? device_filters_new(&error) : NULL;

	if (error && hierarchy < 0)
		verdict_find(
			verdict, AILMENT(WARNING, "cgroup-unusable"),
			mend_hierarchy(error->message),
			"%s, so jobs get variables and are not confined; a daemon that runs has to be restarted afterwards",
			error->message);
	else if (error)
		verdict_find(
			verdict, AILMENT(WARNING, "device-filter-refused"),
			cure("grep CONFIG_CGROUP_BPF= /boot/config-$(uname -r); grep ^Cap /proc/self/status"),
			"%s, so jobs get variables and are not confined; it takes a kernel with CONFIG_CGROUP_BPF, and in a container CAP_SYS_ADMIN",
			error->message);
	else if (filters)
		verdict_say(verdict, "cgroup v2 is writable, and device filters load");
	else
		verdict_skip(verdict, "whether device filters load: that needs root");
	g_clear_pointer(&filters, device_filters_free);
}

void check_cgroups(const Chart *chart, Verdict *verdict)
{
	const char *reason = json_get_text(chart->status, "unconfined-reason");

	if (chart->status && !reason)
		verdict_say(verdict, "the daemon confines jobs through the kernel");
	else if (chart->status && chart->peer.uid != 0)
		verdict_find(verdict, AILMENT(NOTE, "daemon-unprivileged"),
			     cure("sudo setsid --fork gpuward-daemon"),
			     "%s: it only sets variables, and knows nothing of other users' leases",
			     reason);
	else
		try_confinement(verdict);
	if (!reason || !verdict_is_clean(verdict))
		return;
	g_autofree char *pid = g_strdup_printf("%d", chart->peer.pid);

	verdict_find(
		verdict, AILMENT(WARNING, "daemon-unconfining"),
		has_unit(chart)
			? cure("sudo systemctl edit gpuward && sudo systemctl restart gpuward")
		: chart->peer.pid ? cure("sudo kill %s && sudo setsid --fork gpuward-daemon", pid)
				  : cure("sudo fuser -v %s", chart->socket),
		"the daemon confines no job, because for it %s; start it outside any container, and without ProtectControlGroups= or PrivateUsers=",
		reason);
}
