/* Descriptors owned by their scope, and the small files of /proc, /sys and cgroups. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

/* Closes *fd if it is open and sets it to -1. Keeps errno. */
void close_fd(int *fd);

#define autofd __attribute__((cleanup(close_fd)))

/* Hands a descriptor over to a new owner. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Closes every descriptor but `keep` and the standard three. */
void close_other_fds(int keep);

/* Reads from the current offset to the end. NULL, with errno, on failure; EFBIG past 64 MiB. */
GString *fd_read_all(int fd);
GString *fd_read_some(int fd, size_t enough); /* stops once it has that much */
bool fd_write_all(int fd, const char *data, size_t size);

/* A file's bytes, or NULL and errno. The error names the file, and is ERROR_LIMIT if it has more
 * than `most`. */
GString *file_load(const char *path, size_t most, GError **error);

/* The text of a file without the white space around it. NULL, with errno, on failure. */
char *file_read(int dir_fd, const char *path);

/* One write to a file that exists. False, with errno, on failure. */
bool file_write(int dir_fd, const char *path, const char *text);

/*
 * Replaces a file in one step, unless it has this text already. A link to it is kept. A device, a
 * pipe or our standard output is written to.
 */
bool file_replace(const char *path, const char *text, GError **error);

int dir_open(int dir_fd, const char *path);

/* The names in a directory, in version order. An unreadable directory has none. */
GPtrArray *dir_list(int dir_fd, const char *path);

/* Removes a file, or a directory with all in it, following no link. True too if there is none. */
bool dir_remove(int dir_fd, const char *path);

/* Whether permissions keep us from reading it, or from telling that it is there. */
bool path_is_closed(const char *path);

/* `relative`, taken from the directory that holds the running program. */
char *path_beside_program(const char *relative);
