#include "host/drm.h"

#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "core/gpu.h"

enum {
	USUAL_MAJOR = 226
};

unsigned drm_major(const Host *host)
{
	return host_major(host, "drm", USUAL_MAJOR);
}

/* The number in a node's name is its minor. "card1-DP-1" is a connector, and has none. */
static bool read_minor(const char *name, const char *prefix, guint64 *minor)
{
	return g_str_has_prefix(name, prefix) &&
	       g_ascii_string_to_unsigned(name + strlen(prefix), 10, 0, G_MAXINT, minor, NULL);
}

void drm_add_nodes(const Host *host, const char *path, GPtrArray *nodes)
{
	g_autofree char *directory = g_build_filename(path, "drm", NULL);
	g_autoptr(GPtrArray) names = dir_list(host->fd, directory);
	const unsigned major = drm_major(host);
	guint64 minor = 0;

	array_foreach(const char, name, names) {
		if (!read_minor(name, "card", &minor) && !read_minor(name, "renderD", &minor))
			continue;
		g_autofree char *node = g_strconcat("/dev/dri/", name, NULL);

		g_ptr_array_add(nodes, node_new(node, makedev(major, minor)));
	}
}
