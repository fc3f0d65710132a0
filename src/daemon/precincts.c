#include "daemon/precincts.h"

#include <fnmatch.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/caller.h"

struct Precincts {
	Broker *broker;
	GHashTable *admitted; /* a cgroup's id to its nodes, which are stale after a review */
	int news_fd;	      /* tells of new cgroups, while a scheduler has GPUs */
	Watch news;
	Holder warned;
};

/* Only root can make any of these. Nomad leaves it to Docker where a container goes. */
static const struct place {
	Holder scheduler;
	const char *path;
	bool borrowed; /* it has others' processes too, so it gets only GPUs that are leased */
} usual[] = {
	{ HOLDER_SLURM, "/system.slice/slurmd.service" },
	{ HOLDER_SLURM, "/system.slice/*slurmstepd.scope" },
	{ HOLDER_NOMAD, "/system.slice/nomad.service" },
	{ HOLDER_NOMAD, "/nomad.slice" },
	{ HOLDER_NOMAD, "/nomad" },
	{ HOLDER_NOMAD, "/docker", true },
	{ HOLDER_NOMAD, "/system.slice/docker-*.scope", true },
};

static GArray *list_places(const FenceRules *rules)
{
	GArray *places = g_array_new(TRUE, TRUE, sizeof(struct place));

	g_array_append_vals(places, usual, G_N_ELEMENTS(usual));
	array_foreach(const char, path, rules->slurm_cgroups)
		g_array_append_vals(places, &(struct place){ HOLDER_SLURM, path }, 1);
	array_foreach(const char, path, rules->nomad_cgroups)
		g_array_append_vals(places, &(struct place){ HOLDER_NOMAD, path }, 1);
	return places;
}

static bool may_reach(const struct place *place, const Pool *pool, const Gpu *gpu)
{
	array_foreach(const Lease, lease, pool_holders(pool, gpu))
		if (lease->request->holder == place->scheduler)
			return true;
	return !place->borrowed && text_same(gpu->delegate, holder_name(place->scheduler));
}

static GPtrArray *list_nodes(const struct place *place, const Pool *pool)
{
	GPtrArray *nodes = g_ptr_array_new();

	array_foreach(const Gpu, gpu, pool->inventory->gpus)
		if (may_reach(place, pool, gpu))
			nodes_add(nodes, gpu->nodes);
	return nodes;
}

static void on_news(void *data)
{
	Precincts *precincts = data;
	char events[4096];

	while (read(precincts->news_fd, events, sizeof(events)) > 0)
		;
	precincts_review(precincts);
}

/* A cgroup that is made anew, as when its service restarts, has a new id. */
static void await_children(Precincts *precincts, const char *parent)
{
	g_autofree char *path =
		g_strdup_printf("/proc/self/fd/%d%s", precincts->broker->hierarchy_fd, parent);
	g_autofree char *above = g_path_get_dirname(parent);

	if (precincts->news_fd < 0) {
		precincts->news_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		watch_fd(&precincts->news, precincts->news_fd, G_IO_IN, on_news, precincts);
	}
	if (inotify_add_watch(precincts->news_fd, path, IN_CREATE) < 0 &&
	    !g_str_equal(above, parent))
		await_children(precincts, above);
}

/* False if its scheduler has no GPU for it. */
static bool add_place(Precincts *precincts, const struct place *place)
{
	g_autoptr(GPtrArray) nodes = list_nodes(place, precincts->broker->pool);
	g_autofree char *parent = g_path_get_dirname(place->path),
			*relative = g_strconcat(".", parent, NULL);
	struct stat facts;

	if (nodes->len == 0)
		return false;
	await_children(precincts, parent);
	autofd int parent_fd = dir_open(precincts->broker->hierarchy_fd, relative);
	g_autoptr(GPtrArray) names = dir_list(parent_fd, ".");

	array_foreach(const char, name, names) {
		if (fnmatch(strrchr(place->path, '/') + 1, name, FNM_NOESCAPE) != 0 ||
		    fstatat(parent_fd, name, &facts, 0) < 0 || !S_ISDIR(facts.st_mode))
			continue;
		const gint64 id = (gint64)facts.st_ino;

		if (!g_hash_table_contains(precincts->admitted, &id))
			g_hash_table_insert(precincts->admitted, g_memdup2(&id, sizeof(id)),
					    g_ptr_array_new());
		nodes_add(g_hash_table_lookup(precincts->admitted, &id), nodes);
	}
	return true;
}

static void admit(void *id, void *nodes, void *data)
{
	g_autoptr(GError) error = NULL;

	if (!gate_admit(((Precincts *)data)->broker->gate, *(gint64 *)id, nodes, &error))
		say("%s", error->message);
}

static void dismiss_unless_admitted(void *id, void *nodes, void *data)
{
	const Precincts *precincts = data;

	if (!g_hash_table_contains(precincts->admitted, id))
		gate_dismiss(precincts->broker->gate, *(gint64 *)id);
}

static GHashTable *admitted_new(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
				     (GDestroyNotify)g_ptr_array_unref);
}

static void stop_listening(Precincts *precincts)
{
	watch_clear(&precincts->news);
	close_fd(&precincts->news_fd);
}

void precincts_review(Precincts *precincts)
{
	const Broker *broker = precincts->broker;
	g_autoptr(GArray) places = list_places(&broker->policy->fence);
	g_autoptr(GHashTable) old = precincts->admitted;
	bool wanted = false;

	precincts->admitted = admitted_new();
	for (const struct place *place = (void *)places->data; place->path; place++)
		wanted |= gate_is_wanted(broker->gate) && add_place(precincts, place);
	if (!wanted)
		stop_listening(precincts);
	g_hash_table_foreach(precincts->admitted, admit, precincts);
	g_hash_table_foreach(old, dismiss_unless_admitted, precincts);
}

void precincts_check_caller(Precincts *precincts, Holder scheduler, const Connection *connection)
{
	const Broker *broker = precincts->broker;
	g_autoptr(GArray) places = list_places(&broker->policy->fence);

	if (!gate_is_wanted(broker->gate) || precincts->warned == scheduler)
		return;
	g_autoptr(Caller) caller = caller_new(broker, connection, NULL);

	for (const struct place *place = (void *)places->data; place->path; place++)
		if (!caller || (place->scheduler == scheduler &&
				fnmatch(place->path, caller->cgroup,
					FNM_NOESCAPE | FNM_PATHNAME | FNM_LEADING_DIR) == 0))
			return;
	precincts->warned = scheduler;
	say("warning: %s runs in the cgroup %s, and the fence keeps its jobs there from their GPUs; name that in the policy's 'scheduler-cgroups'",
	    holder_name(scheduler), caller->cgroup);
}

Precincts *precincts_new(Broker *broker)
{
	return g_memdup2(&(Precincts){ broker, admitted_new(), .news_fd = -1 }, sizeof(Precincts));
}

void precincts_free(Precincts *precincts)
{
	stop_listening(precincts);
	g_hash_table_unref(precincts->admitted);
	g_free(precincts);
}
