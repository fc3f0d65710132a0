/* Another system's daemon, as its process shows it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
	pid_t pid;
	GPtrArray *words; /* of its command line */
} Service;

/*
 * The first process of this name, with `verb` as its first argument unless that is NULL; or NULL.
 * Anyone can give a process any name and words, so only those of root's can be relied on.
 */
Service *service_find(const char *name, const char *verb, bool of_root);
void service_free(Service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

/* Each value of an option, which is named without its dashes. The service may be NULL. */
GPtrArray *service_values(const Service *service, const char *option);

/* The last of those, or NULL. */
const char *service_value(const Service *service, const char *option);

/* A copy of a path, which if it is relative is taken from the service's directory. */
char *service_path(const Service *service, const char *path);

/* Whether a program is in PATH or the usual directories. */
bool service_is_installed(const char *program);
