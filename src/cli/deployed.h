/*
 * The containers of deployed applications. The engine keeps all that is known of them, in their
 * labels, so there is no second record to fall out of step.
 */
#pragma once

#include "base/options.h"
#include "cli/engine.h"

#define ENGINE_OPTION(value)                                                                  \
	{                                                                                     \
		"engine", 0, "NAME", "podman or docker (default: whichever answers)", (value) \
	}

#define DEPLOYED_LABEL "gpuward."

/*
 * An engine that answers, with our containers as its `inspect` gives them, in the order of their
 * names.
 */
typedef struct {
	Engine *engine;
	json_t *containers;
} Deployed;

/* Docker's first. `named` is an engine's program, and `app` an application; NULL means any. */
GPtrArray *deployed_find(const char *named, const char *app, GError **error);

/*
 * One of "app", "version", "deployment", "digest", "instance", "container" and "ticket"; or NULL.
 */
const char *deployed_label(const json_t *container, const char *name);

bool deployed_is_running(const json_t *container);

/* Has the engine do something to all of these, if there are any. */
bool deployed_do(const Engine *engine, const char *verb, json_t *containers, GError **error);

bool deployed_stop(const Engine *engine, json_t *containers, GError **error);

/* Removes them, with their tickets. They should have been stopped. */
bool deployed_remove(const Engine *engine, json_t *containers, GError **error);
