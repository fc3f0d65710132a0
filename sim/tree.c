#include "tree.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"
#include "driver.h"
#include "host/host.h"

typedef enum { NVIDIA, DRM, UVM, CAPS, KFD, DRIVERS } Driver;

enum { NUMBERED = -1 };

/* A node's name says what it is, so an image chooses neither its device nor its mode. */
static const struct node_kind {
	const char *name;
	Driver driver;
	int minor;
	mode_t mode;
	const char *group;
} node_kinds[] = {
	{ "dev/nvidiactl", NVIDIA, 255, 0666 },
	{ "dev/nvidia-modeset", NVIDIA, 254, 0666 },
	{ "dev/nvidia-uvm", UVM, 0, 0666 },
	{ "dev/nvidia-uvm-tools", UVM, 1, 0666 },
	{ "dev/nvidia-caps/nvidia-cap1", CAPS, 1, 0400 },
	{ "dev/nvidia-caps/nvidia-cap", CAPS, NUMBERED, 0444 },
	{ "dev/nvidia", NVIDIA, NUMBERED, 0666 },
	{ "dev/dri/card", DRM, NUMBERED, 0660, "video" },
	{ "dev/dri/renderD", DRM, NUMBERED, 0660, "render" },
	{ "dev/kfd", KFD, 0, 0660, "render" },
};

/* The first failure sticks, and later steps do nothing. */
typedef struct {
	json_t *image;
	char *root; /* with no link in it */
	unsigned majors[DRIVERS];
	GError *error;
} Tree;

static bool check_path(Tree *tree, const char *path)
{
	g_autofree char *rooted = g_strconcat("/", path, NULL);
	g_autofree char *plain = g_canonicalize_filename(rooted, NULL);
	const bool inside = g_str_has_prefix(rooted, "/sys/") || g_str_has_prefix(rooted, "/proc/");

	return !tree->error &&
	       ((inside && g_str_equal(plain, rooted)) ||
		fail(&tree->error, ERROR_FAILED, "'%s' is no path in sys or proc", path ?: ""));
}

/*
 * The full path, whose directory now exists and was reached through no link; NULL after
 * a failure.
 */
static char *prepare(Tree *tree, const char *name)
{
	g_autofree char *path = g_build_filename(tree->root, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);

	if (!tree->error && g_mkdir_with_parents(parent, 0755) < 0)
		fail_errno(&tree->error, "cannot make %s", parent);
	g_autofree char *real = realpath(parent, NULL);

	if (!tree->error && g_strcmp0(real, parent) != 0)
		fail(&tree->error, ERROR_FAILED, "'%s' lies behind a link", name);
	return tree->error ? NULL : g_steal_pointer(&path);
}

static G_GNUC_PRINTF(3, 4) void write_file(Tree *tree, const char *name, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *path = prepare(tree, name);

	if (path)
		g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644,
					 &tree->error);
}

static void put_file(Tree *tree, const char *name, json_t *text)
{
	if (check_path(tree, name))
		write_file(tree, name, "%s\n", json_string_value(text) ?: "");
}

static bool is_file_or_link(const Tree *tree, const char *name)
{
	return json_object_get(json_object_get(tree->image, "files"), name) ||
	       json_object_get(json_object_get(tree->image, "links"), name);
}

/* An entry that was listed and never read is made as a directory. */
static void put_directory(Tree *tree, const char *name, json_t *entries)
{
	g_autofree char *inside = g_strconcat(name, "/.", NULL);

	if (check_path(tree, name) && !is_file_or_link(tree, name))
		g_free(prepare(tree, inside));
	json_each(entry, entries) {
		g_autofree char *path = g_strconcat(name, "/", json_string_value(entry), NULL);

		put_directory(tree, path, NULL);
	}
}

/* A relative link, as sysfs has them. */
static void put_link(Tree *tree, const char *name, json_t *target)
{
	if (!check_path(tree, name) || !check_path(tree, json_string_value(target)))
		return;
	g_autofree char *path = prepare(tree, name);
	g_autoptr(GString) relative = g_string_new(NULL);

	for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
		g_string_append(relative, "../");
	if (path && symlink(g_string_append(relative, json_string_value(target))->str, path) < 0)
		fail_errno(&tree->error, "cannot make %s", path);
}

static void make_node(Tree *tree, const char *name, const struct node_kind *kind, unsigned minor)
{
	g_autofree char *path = prepare(tree, name);
	const struct group *group = kind->group && geteuid() == 0 ? getgrnam(kind->group) : NULL;
	const dev_t device = makedev(tree->majors[kind->driver], minor);

	if (path && ((mknod(path, S_IFCHR, device) < 0 &&
		      (errno != EPERM || mknod(path, S_IFREG, 0) < 0)) ||
		     (group && chown(path, -1, group->gr_gid) < 0) || chmod(path, kind->mode) < 0))
		fail_errno(&tree->error, "cannot make %s", path);
}

static void put_node(Tree *tree, const char *name, json_t *unused)
{
	for (const struct node_kind *kind = node_kinds;
	     kind < node_kinds + G_N_ELEMENTS(node_kinds); kind++) {
		const char *rest =
			g_str_has_prefix(name, kind->name) ? name + strlen(kind->name) : NULL;
		const gint64 minor = kind->minor == NUMBERED ? text_to_number(rest)
				     : rest && !*rest	     ? kind->minor
							     : -1;

		if (minor >= 0 && minor <= 0xfffff) {
			make_node(tree, name, kind, minor);
			return;
		}
	}
	if (!tree->error)
		fail(&tree->error, ERROR_FAILED, "'%s' is no GPU's node", name);
}

static void put_section(Tree *tree, const char *section,
			void (*put)(Tree *, const char *, json_t *))
{
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(tree->image, section), name, value)
		put(tree, name, value);
}

/* Keys are "1002" for a vendor and "1002:73bf" for a model. */
static void put_pci_ids(Tree *tree)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_t *names = json_object_get(tree->image, "pci-names"), *name;
	const char *key;

	json_object_foreach(names, key, name) {
		g_auto(GStrv) ids = g_strsplit(key, ":", 2);

		if (*ids)
			g_string_append_printf(text, "%s  %s\n", *ids,
					       json_get_text(names, *ids) ?: *ids);
		if (*ids && ids[1])
			g_string_append_printf(text, "\t%s  %s\n", ids[1],
					       json_string_value(name) ?: "");
	}
	if (text->len > 0)
		write_file(tree, "usr/share/misc/pci.ids", "%s", text->str);
}

/*
 * A node of ours must never reach a real driver. So the usual majors serve only where this machine
 * has no such driver, and otherwise we use those that Linux reserves for experiments.
 */
static void put_majors(Tree *tree)
{
	g_autofree char *real = file_read(AT_FDCWD, "/proc/devices");
	const bool has_nvidia =
		host_find_major(real, "nvidia") || host_find_major(real, "nvidia-frontend");
	unsigned *majors = tree->majors;

	for (Driver driver = 0; driver < DRIVERS; driver++)
		majors[driver] = 120 + driver;
	if (real && !has_nvidia)
		majors[NVIDIA] = 195;
	if (real && !host_find_major(real, "drm"))
		majors[DRM] = 226;
	write_file(tree, "proc/devices",
		   "Character devices:\n  1 mem\n%3u nvidia\n%3u nvidia-modeset\n%3u drm\n"
		   "%3u nvidia-uvm\n%3u nvidia-caps\n%3u kfd\n\nBlock devices:\n259 blkext\n",
		   majors[NVIDIA], majors[NVIDIA], majors[DRM], majors[UVM], majors[CAPS],
		   majors[KFD]);
}

/* For what gpuward-sim-load leaves there. */
static void open_to_all(Tree *tree, const char *directory)
{
	g_autofree char *path = prepare(tree, directory);

	if (path)
		chmod(path, 01777);
}

bool tree_build(json_t *image, const json_t *document, const char *root, GError **error)
{
	g_autofree char *real_root = realpath(root, NULL);
	g_autofree char *boot_id = g_uuid_string_random();
	g_autofree char *copy = json_dumps(document, JSON_INDENT(2));
	Tree tree = { .image = image, .root = real_root };

	if (!real_root)
		return fail_errno(error, "cannot use %s", root);
	const mode_t usual = umask(0022);

	put_section(&tree, "files", put_file);
	put_section(&tree, "directories", put_directory);
	put_majors(&tree);
	put_pci_ids(&tree);
	write_file(&tree, "proc/sys/kernel/random/boot_id", "%s\n", boot_id);
	write_file(&tree, TREE_HOST_FILE, "%s\n", copy);
	g_free(prepare(&tree, "dev/."));
	open_to_all(&tree, DRIVER_DIRECTORY "/.");
	open_to_all(&tree, "proc/.");
	put_section(&tree, "nodes", put_node);
	put_section(&tree, "links", put_link);
	umask(usual);
	if (tree.error)
		g_propagate_error(error, tree.error);
	return !tree.error;
}
