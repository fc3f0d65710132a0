#include "wire/endpoint.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static bool system_unit_exists(void)
{
	static const char *const units[] = {
		"/etc/systemd/system/gpuward.service",
		"/run/systemd/system/gpuward.service",
		"/usr/local/lib/systemd/system/gpuward.service",
		"/usr/lib/systemd/system/gpuward.service",
		"/lib/systemd/system/gpuward.service",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (exists(units[i]))
			return true;
	return false;
}

char *endpoint_chosen_socket(void)
{
	const char *path = g_getenv("GPUWARD_SOCKET");

	return path && *path ? g_canonicalize_filename(path, NULL) : NULL;
}

/*
 * Not $XDG_RUNTIME_DIR, which goes at logout and which cron jobs lack, nor $TMPDIR: a user must
 * find the same daemon from everywhere.
 */
static char *own_socket(void)
{
	return geteuid() == 0 ? g_strdup(SYSTEM_SOCKET)
			      : g_strdup_printf("/tmp/gpuward-%u/gpuward.sock", geteuid());
}

char *endpoint_own_socket(GError **error)
{
	g_autofree char *path = own_socket();
	g_autofree char *directory = g_path_get_dirname(path);
	struct stat facts;

	if (geteuid() == 0)
		return g_steal_pointer(&path);
	if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || lstat(directory, &facts) < 0) {
		fail_errno(error, "cannot make %s", directory);
		return NULL;
	}
	if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || (facts.st_mode & 0077)) {
		fail(error, ERROR_DENIED,
		     "%s is not a private directory of yours; remove it, or set GPUWARD_SOCKET",
		     directory);
		return NULL;
	}
	return g_steal_pointer(&path);
}

char *endpoint_state_dir(const char *socket_path, bool casual)
{
	g_autofree char *own = own_socket();
	g_autofree char *beside = g_strconcat(socket_path, STATE_SUFFIX, NULL);

	if (geteuid() == 0 && (!casual || g_str_equal(socket_path, own)))
		return g_strdup(SYSTEM_STATE_DIR);
	if (!g_str_equal(socket_path, own) || exists(beside))
		return g_steal_pointer(&beside);
	const char *base = g_getenv("XDG_STATE_HOME");
	g_autofree char *usual = g_build_filename(g_get_home_dir(), ".local", "state", NULL);
	/* Hosts often share their home directories. */
	g_autofree char *directory = g_build_filename(base && *base == '/' ? base : usual,
						      "gpuward", g_get_host_name(), NULL);

	/*
	 * The link leads the next daemon here, whatever the environment of the client that starts
	 * it. One that dangles is removed, but not one that a rival daemon has just made.
	 */
	if (!exists(beside))
		unlink(beside);
	if (g_mkdir_with_parents(directory, 0700) == 0 && access(directory, W_OK) == 0 &&
	    symlink(directory, beside) == 0)
		return g_steal_pointer(&directory);
	return g_steal_pointer(&beside);
}

char *endpoint_displaced(const char *socket_path)
{
	g_autofree char *own = own_socket();

	return g_str_equal(socket_path, SYSTEM_SOCKET) && geteuid() != 0 && exists(own)
		       ? g_steal_pointer(&own)
		       : NULL;
}

/* A daemon removes its socket only when it holds nothing, so even a dead socket claims the host. */
char *endpoint_find(GError **error)
{
	char *chosen = endpoint_chosen_socket();

	if (chosen)
		return chosen;
	if (exists(SYSTEM_SOCKET) || exists(SYSTEM_SOCKET MARK_SUFFIX) || system_unit_exists())
		return g_strdup(SYSTEM_SOCKET);
	return endpoint_own_socket(error);
}

bool endpoint_may_start(const char *socket_path, GError **error)
{
	const bool system = g_str_equal(socket_path, SYSTEM_SOCKET);
	/* A second ledger for the same GPUs would give them out twice. */
	const bool same_gpus = system || !g_getenv("GPUWARD_ROOT");
	g_autofree char *mark = g_strconcat(socket_path, MARK_SUFFIX, NULL);
	struct stat facts;

	if (system && system_unit_exists())
		return fail(error, ERROR_DENIED, "start it with 'systemctl start gpuward'");
	if (exists(mark))
		return fail(
			error, ERROR_DENIED,
			"start gpuward-daemon again, or remove %s to have one started on demand",
			mark);
	if (!system && same_gpus && (exists(SYSTEM_SOCKET MARK_SUFFIX) || system_unit_exists()))
		return fail(error, ERROR_DENIED, "unset GPUWARD_SOCKET to use this host's own");
	if (geteuid() != 0 &&
	    (system || (lstat(socket_path, &facts) == 0 && facts.st_uid != geteuid())))
		return fail(error, ERROR_DENIED, "'gpuward status', run by its owner, restarts it");
	return true;
}
