#include "host/discovery/scan.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"

void scan_init(Scan *scan, const Host *host, int fd, DiscoveryFlags flags)
{
	*scan = (Scan){ .host = host, .fd = fd, .flags = flags };
	scan->majors = scan_text(scan, "proc/devices");
}

void scan_report(const Scan *scan, json_t *finding)
{
	static GMutex lock;
	g_autoptr(json_t) taken = finding;
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, taken);
	g_mutex_lock(&lock);
	if (!fd_write_all(scan->fd, line->str, line->len))
		_exit(EXIT_FAILURE);
	g_mutex_unlock(&lock);
}

void scan_warn(const Scan *scan, const char *warning)
{
	g_autofree char *valid = g_utf8_make_valid(warning, -1);

	scan_report(scan, json_pack("{s:{s:b}}", "warnings", valid, true));
}

void scan_record(const Scan *scan, const char *section, const char *key, json_t *value)
{
	g_autoptr(json_t) taken = value;

	if (scan->flags & DISCOVERY_CAPTURE && g_utf8_validate(key, -1, NULL))
		scan_report(scan, json_pack("{s:{s:{s:O}}}", "capture", section, key, taken));
}

char *scan_text(const Scan *scan, const char *format, ...)
{
	g_autofree char *path = FORMAT_ARGUMENTS(format);
	g_autofree char *text = file_read(scan->host->fd, path);

	if (text)
		scan_record(scan, "files", path, json_text(text));
	return text && *text ? g_steal_pointer(&text) : NULL;
}

gint64 scan_number(const Scan *scan, const char *format, ...)
{
	g_autofree char *path = FORMAT_ARGUMENTS(format);
	g_autofree char *text = scan_text(scan, "%s", path);

	return text_to_number(text);
}

GPtrArray *scan_list(const Scan *scan, const char *format, ...)
{
	g_autofree char *path = FORMAT_ARGUMENTS(format);
	GPtrArray *names = dir_list(scan->host->fd, path);

	if (names->len > 0)
		scan_record(scan, "directories", path, json_texts(names));
	return names;
}

char *scan_link(const Scan *scan, const char *format, ...)
{
	g_autofree char *path = FORMAT_ARGUMENTS(format);
	g_autofree char *directory = g_strconcat("/", path, "/..", NULL);
	char target[PATH_MAX] = "";

	if (readlinkat(scan->host->fd, path, target, sizeof(target) - 1) < 0)
		return NULL;
	/* By the letter, so that no link leads out of the root. */
	const char *root = scan->host->root;
	const bool rooted = g_str_has_prefix(target, root) && target[strlen(root)] == '/';
	g_autofree char *resolved =
		g_canonicalize_filename(target + (rooted ? strlen(root) : 0), directory);
	const char *below_root = resolved + strspn(resolved, "/");

	scan_record(scan, "links", path, json_text(below_root));
	return g_strdup(below_root);
}

char *scan_field(const char *text, const char *key)
{
	g_autofree char *value = text_after_prefix(text ?: "", key);

	return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}
