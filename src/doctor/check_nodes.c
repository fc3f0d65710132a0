/* The files in /dev, against the numbers that the drivers give. None of them is opened. */
#include <errno.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "doctor/check.h"

#define MAKE_NODE "sudo mknod -m %s %s c %s %s"

/*
 * Until a program wants them, NVIDIA's nodes need not be there. Root's daemon makes them at once.
 */
static bool comes_when_wanted(const Chart *chart, const Node *node)
{
	g_autofree char *parameters = file_read(chart->host->fd, "proc/driver/nvidia/params");

	if (g_str_equal(node->path, "/dev/nvidia-modeset"))
		return true;
	return g_str_has_prefix(node->path, "/dev/nvidia") && !chart_has_root_daemon(chart) &&
	       !strstr(parameters ?: "", "ModifyDeviceFiles: 0");
}

/* A lease gets an ACL entry, so a node need be open to nobody. One that was keeps its mode. */
static char *make_node(const char *path, const Node *node, const struct stat *old)
{
	g_autofree char *mode =
		g_strdup_printf("%o", old && S_ISCHR(old->st_mode) ? old->st_mode & 0666 : 0660);
	g_autofree char *high = g_strdup_printf("%u", major(node->device)),
			*low = g_strdup_printf("%u", minor(node->device));

	return old ? cure("sudo rm -d %s && " MAKE_NODE, path, mode, path, high, low)
		   : cure(MAKE_NODE, mode, path, high, low);
}

/* Only root's daemon can give a job an ACL entry. */
static void check_access(const Chart *chart, const char *path, const struct stat *facts,
			 Verdict *verdict)
{
	const bool on_our_own =
		chart->status ? chart->peer.uid != 0 : chart->daemon == DAEMON_ABSENT;
	const bool computes = !strstr(path, "/dri/card") && !strstr(path, "/nvidia-caps/") &&
			      !g_str_has_suffix(path, "-modeset");

	if (!on_our_own || !computes || access(path, R_OK | W_OK) == 0 || errno != EACCES)
		return;
	const struct group *group = facts->st_gid ? getgrgid(facts->st_gid) : NULL;

	verdict_find(
		verdict, AILMENT(WARNING, "node-closed"),
		group ? cure("sudo usermod -aG %s %s", group->gr_name, g_get_user_name())
		      : cure("sudo setfacl -m u:%s:rw %s", g_get_user_name(), path),
		"you may not open %s, and no daemon of root's runs that could let your jobs; a new group counts from your next login",
		path);
}

/* Whether it is there and right. */
static bool check_node(const Chart *chart, const Node *node, Verdict *verdict)
{
	g_autofree char *path = host_path(chart->host, node->path);
	struct stat facts;

	if (stat(path, &facts) < 0) {
		if (errno != ENOENT)
			verdict_skip(verdict, "%s: %s", node->path, strerror(errno));
		else if (!comes_when_wanted(chart, node))
			verdict_find(verdict, AILMENT(ERROR, "node-missing"),
				     make_node(path, node, NULL), "there is no %s", node->path);
		return false;
	}
	if (S_ISREG(facts.st_mode) && !g_str_equal(chart->host->root, "/")) {
		verdict_skip(verdict, "the nodes that are plain files below GPUWARD_ROOT");
		return false;
	}
	if (!S_ISCHR(facts.st_mode) || facts.st_rdev != node->device) {
		verdict_find(verdict, AILMENT(ERROR, "node-wrong"), make_node(path, node, &facts),
			     "%s is not the device %u:%u, which its driver has now", node->path,
			     major(node->device), minor(node->device));
		return false;
	}
	check_access(chart, path, &facts, verdict);
	return true;
}

void check_nodes(const Chart *chart, Verdict *verdict)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	unsigned right = 0;

	if (!chart->inventory)
		verdict_skip(verdict, "the device nodes: " BECAUSE_HUNG);
	json_each(gpu, chart->gpus) {
		const Gpu *own = chart_own_gpu(chart, gpu);

		if (own) {
			nodes_add(nodes, own->nodes);
			nodes_add(nodes, own->shared_nodes);
		}
		if (own && json_get_text(gpu, "parent") && !own->part_of)
			verdict_skip(verdict, "the nodes of MIG slices: " BECAUSE_BLIND);
	}
	array_foreach(const Node, node, nodes)
		right += check_node(chart, node, verdict);
	if (right > 0)
		verdict_say(verdict, "%u of %u are there, with the drivers' numbers", right,
			    nodes->len);
	if (right < nodes->len && verdict_is_clean(verdict) &&
	    json_array_size(verdict->unchecked) == 0)
		verdict_say(verdict, "NVIDIA's are made when they are needed");
}
