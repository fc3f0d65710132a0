#include "daemon/ledger_file.h"

#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "host/cgroup.h"
#include "ledger/salvage.h"

#define NAME "ledger.db"

bool ledger_file_is_damaged(const char *state_dir)
{
	g_autofree char *path = g_build_filename(state_dir, NAME, NULL);

	return salvage_is_due(path);
}

static bool set_aside(const Broker *broker, const char *path, GError **error)
{
	const bool jobs_run = !broker->unconfined &&
			      cgroup_any_busy(broker->hierarchy_fd, device_filter_is_attached);
	bool lost = false;
	g_autofree char *aside = salvage_ledger(path, jobs_run, &lost, error);

	if (aside)
		say("warning: the ledger was damaged, and is kept as %s; the new one has what could be read%s",
		    aside, lost ? ", and may lack leases that were open" : "");
	return aside;
}

/*
 * A daemon that has leases writes every few minutes, so the last write is about when the host went
 * down.
 */
static gint64 find_end_of_last_boot(const char *path)
{
	g_autofree char *log = g_strconcat(path, "-wal", NULL);
	struct timespec uptime = { 0 };
	struct stat file = { 0 }, recent = { 0 };

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	stat(path, &file);
	stat(log, &recent);
	return MIN(g_get_real_time() - uptime.tv_sec * SECOND,
		   (MAX(file.st_mtim.tv_sec, recent.st_mtim.tv_sec) + 1) * SECOND);
}

Ledger *ledger_file_open(const Broker *broker, const char *state_dir, GError **error)
{
	g_autofree char *path = g_build_filename(state_dir, NAME, NULL);
	g_autofree char *boot_id = host_boot_id(broker->host, error);
	const gint64 went_down = find_end_of_last_boot(path);
	Ledger *ledger = NULL;

	if (!boot_id)
		return NULL;

	/* It holds everyone's command lines. SQLite gives its other files the same mode. */
	const mode_t usual = umask(0077);

	if (!salvage_is_due(path) || set_aside(broker, path, error))
		ledger = ledger_open(path, boot_id, went_down, error);
	umask(usual);
	return ledger;
}
