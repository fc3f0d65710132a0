/*
 * An application and its deployment, as users of Avassa write them. docs/applications.md has the
 * keys.
 */
#pragma once

#include "base/yaml.h"
#include "core/request.h"

enum { APP_MAX_CONTAINERS = 1024 }; /* with every replica counted */

typedef struct {
	char *name, *image, *user;   /* the last may be NULL */
	GPtrArray *entrypoint, *cmd; /* words */
	json_t *env;		     /* name to value */
	Request *request;	     /* only its terms; NULL if it has no GPU */
} AppContainer;

typedef struct {
	char *name;
	unsigned replicas;
	bool on_every_host;
	GPtrArray *containers; /* AppContainer */
} AppService;

typedef struct {
	char *name, *version; /* the second may be NULL */
	GPtrArray *services;  /* AppService */

	/* From its deployment, if it has one: */
	char *deployment, *sites_text;
	json_t *sites; /* see site_match.h; NULL for any */
} App;

App *app_parse(const YamlDocument *document, GError **error);

/* Fails if the deployment is for another application or version. */
bool app_add_deployment(App *app, const YamlDocument *document, GError **error);

void app_free(App *app);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(App, app_free)
