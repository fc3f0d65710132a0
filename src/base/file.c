#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"

enum { MAX_READ = 64 << 20 };

void close_fd(int *fd)
{
	int cause = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = cause;
}

void close_other_fds(int keep)
{
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, "/proc/self/fd");

	array_foreach(const char, name, names) {
		int fd = (int)g_ascii_strtoll(name, NULL, 10);

		if (fd > STDERR_FILENO && fd != keep)
			close(fd);
	}
}

GString *fd_read_all(int fd)
{
	g_autoptr(GString) text = fd_read_some(fd, MAX_READ + 1);

	if (!text || text->len <= MAX_READ)
		return g_steal_pointer(&text);
	errno = EFBIG;
	return NULL;
}

GString *fd_read_some(int fd, size_t enough)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char chunk[4096];
	ssize_t size = 0;

	while (text->len < enough &&
	       (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
		g_string_append_len(text, chunk, size);
	return size < 0 ? NULL : g_steal_pointer(&text);
}

bool fd_write_all(int fd, const char *data, size_t size)
{
	while (size > 0) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, data, size));

		if (written < 0)
			return false;
		data += written;
		size -= written;
	}
	return true;
}

GString *file_load(const char *path, size_t most, GError **error)
{
	autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) bytes = fd < 0 ? NULL : fd_read_some(fd, most + 1);
	const bool in_mib = most >= 1 << 20;

	if (bytes && bytes->len <= most)
		return g_steal_pointer(&bytes);
	const int cause = bytes ? EFBIG : errno;

	if (bytes)
		fail(error, ERROR_LIMIT, "%s: it is larger than the limit of %zu %s", path,
		     most >> (in_mib ? 20 : 10), in_mib ? "MiB" : "KiB");
	else
		fail_errno(error, "cannot read %s", path);
	errno = cause;
	return NULL;
}

char *file_read(int dir_fd, const char *path)
{
	autofd int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	GString *text = fd < 0 ? NULL : fd_read_all(fd);

	return text ? g_strstrip(g_string_free(text, FALSE)) : NULL;
}

bool file_write(int dir_fd, const char *path, const char *text)
{
	autofd int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static bool is_standard_output(const struct stat *file)
{
	struct stat output;

	return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev &&
	       output.st_ino == file->st_ino;
}

bool file_replace(const char *path, const char *text, GError **error)
{
	/* Unlike realpath, this heeds fs.protected_symlinks. */
	autofd int fd = open(path, O_PATH | O_CLOEXEC);
	g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", fd);
	struct stat about;
	const bool exists = fstat(fd, &about) == 0;

	if (exists && is_standard_output(&about))
		return fd_write_all(STDOUT_FILENO, text, strlen(text)) ||
		       fail_errno(error, "cannot write %s", path);
	if (exists && !S_ISREG(about.st_mode))
		return file_write(AT_FDCWD, opened, text) ||
		       fail_errno(error, "cannot write %s", path);
	g_autoptr(GString) old = file_load(opened, strlen(text), NULL);
	g_autofree char *target = g_file_read_link(opened, NULL);

	return (old && g_str_equal(old->str, text)) ||
	       g_file_set_contents_full(target ?: path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT,
					0644, error);
}

int dir_open(int dir_fd, const char *path)
{
	return openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

GPtrArray *dir_list(int dir_fd, const char *path)
{
	GPtrArray *names = array_new(g_free);
	struct dirent **entries = NULL;
	int count = scandirat(dir_fd, path, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!g_str_equal(name, ".") && !g_str_equal(name, ".."))
			g_ptr_array_add(names, g_strdup(name));
		free(entries[i]);
	}
	free(entries);
	return names;
}

bool dir_remove(int dir_fd, const char *path)
{
	autofd int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	g_autoptr(GPtrArray) names = dir_list(fd, ".");

	for (unsigned i = 0; i < names->len; i++)
		dir_remove(fd, names->pdata[i]);
	return unlinkat(dir_fd, path, fd < 0 ? 0 : AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool path_is_closed(const char *path)
{
	return access(path, R_OK) < 0 && errno == EACCES;
}

char *path_beside_program(const char *relative)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *directory = g_path_get_dirname(program ?: program_invocation_name);

	return g_canonicalize_filename(relative, g_path_is_absolute(directory) ? directory : NULL);
}
