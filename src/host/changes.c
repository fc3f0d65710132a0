#include "host/changes.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"

#define CAPABILITIES "proc/driver/nvidia/capabilities"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

static void watch_directories(const Changes *changes)
{
	static const char *const directories[] = { "/dev", "/dev/dri", "/dev/nvidia-caps" };

	for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
		g_autofree char *path = host_path(changes->host, directories[i]);

		inotify_add_watch(changes->nodes_fd, path, IN_CREATE | IN_DELETE | IN_MOVE);
	}
}

static bool take_node_events(const Changes *changes)
{
	static const char *const names[] = { "nvidia", "dri", "card", "renderD", "kfd", NULL };
	_Alignas(struct inotify_event) char events[4096];
	bool changed = false;
	ssize_t size;

	while ((size = read(changes->nodes_fd, events, sizeof(events))) > 0) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			changed |= event->len ? starts_with_any(event->name, names)
					      : (event->mask & IN_Q_OVERFLOW) != 0;
			at += sizeof(*event) + event->len;
		}
	}
	if (changed)
		watch_directories(changes);
	return changed;
}

/* The kernel makes no node for an NVIDIA card, and none when a card is bound to vfio. */
static bool take_uevents(const Changes *changes)
{
	static const char *const gpus[] = { "PCI_CLASS=3", "PCI_CLASS=12", NULL };
	char event[4096];
	bool changed = false;
	ssize_t size;

	while ((size = recv(changes->uevents_fd, event, sizeof(event) - 1, 0)) > 0 ||
	       (size < 0 && errno == ENOBUFS)) {
		changed |= size < 0;
		event[MAX(size, 0)] = '\0';
		for (const char *at = event; at < event + size; at += strlen(at) + 1)
			changed |= starts_with_any(at, gpus) && !g_str_has_prefix(event, "change@");
	}
	return changed;
}

/*
 * What nothing announces. Each MIG instance has a directory, which is made anew with it. KFD counts
 * its changes. And an upgrade of NVIDIA's library runs ldconfig.
 */
static char *read_layout(const Host *host)
{
	g_autoptr(GPtrArray) cards = dir_list(host->fd, CAPABILITIES);
	g_autofree char *generation =
		file_read(host->fd, "sys/class/kfd/kfd/topology/generation_id");
	GString *layout = g_string_new(generation);
	struct stat facts;

	if (fstatat(host->fd, "etc/ld.so.cache", &facts, 0) == 0)
		g_string_append_printf(layout, " %ld\n", (long)facts.st_mtim.tv_sec);

	array_foreach(const char, card, cards) {
		g_autofree char *path = g_build_filename(CAPABILITIES, card, "mig", NULL);
		autofd int fd = g_str_has_prefix(card, "gpu") ? dir_open(host->fd, path) : -1;
		g_autoptr(GPtrArray) instances = dir_list(fd, ".");

		array_foreach(const char, instance, instances)
			if (fstatat(fd, instance, &facts, 0) == 0)
				g_string_append_printf(layout, "%s/%s %ld.%ld %d\n", card, instance,
						       (long)facts.st_ctim.tv_sec,
						       facts.st_ctim.tv_nsec, (int)facts.st_nlink);
	}
	return g_string_free(layout, FALSE);
}

static int listen_for_uevents(void)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	autofd int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			       NETLINK_KOBJECT_UEVENT);

	return bind(fd, (const struct sockaddr *)&kernel, sizeof(kernel)) == 0 ? take_fd(&fd) : -1;
}

Changes *changes_new(const Host *host)
{
	Changes *changes = g_new(Changes, 1);

	*changes = (Changes){
		.host = host,
		.nodes_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		.uevents_fd = listen_for_uevents(),
	};
	watch_directories(changes);
	return changes;
}

void changes_free(Changes *changes)
{
	close_fd(&changes->nodes_fd);
	close_fd(&changes->uevents_fd);
	g_free(changes->layout);
	g_free(changes);
}

bool changes_take(Changes *changes)
{
	g_autofree char *before = changes->layout;
	const bool nodes = take_node_events(changes), devices = take_uevents(changes);

	changes->layout = read_layout(changes->host);
	return nodes || devices || g_strcmp0(before, changes->layout) != 0;
}
