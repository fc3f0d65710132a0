/* The policy, as it holds on one host. docs/policy.md explains the file. */
#pragma once

#include "base/units.h"
#include "core/inventory.h"
#include "core/patience.h"
#include "core/person.h"
#include "core/sharing.h"

#define POLICY_DEFAULT_HOLD (15 * G_TIME_SPAN_MINUTE)
#define UNLIMITED G_MAXUINT

typedef struct {
	char *name;
	bool all;
	GPtrArray *patterns; /* Pattern; any one is enough */
	unsigned cap;	     /* per lease */
	char *delegate;	     /* the scheduler that alone hands its GPUs out, or NULL */
	char *place;	     /* "FILE:LINE:COLUMN" */
} Label;

typedef struct {
	char *name;
	GPtrArray *users, *groups;   /* names; "*" is everyone */
	GPtrArray *nomad_namespaces; /* likewise */
	int priority;
	bool on_this_site;
	/* From its profiles: */
	GPtrArray *labels; /* Label, borrowed */
	unsigned max_gpus, max_gpus_per_user;
	gint64 max_time, max_memory; /* or 0 */
	unsigned max_compute;
} Tenant;

typedef struct {
	char *user;
	GPtrArray *tenants; /* names; NULL for all */
} Launcher;

typedef struct {
	bool enabled;
	GPtrArray *exempt_users;		  /* names or numbers */
	GPtrArray *slurm_cgroups, *nomad_cgroups; /* paths, besides the usual ones */
} FenceRules;

typedef struct {
	char *site;	     /* this host's, or NULL */
	json_t *site_labels; /* name to value, with the "system/" ones; or NULL */
	GPtrArray *labels;   /* Label: the global ones and the site's */
	GPtrArray *tenants;  /* Tenant; NULL if the file has no such key, and all may use all */
	GHashTable *tenant_index; /* by name */
	GPtrArray *launchers, *observers;
	GPtrArray *ignored;	  /* Pattern */
	GPtrArray *extra_drivers; /* names */
	gint64 hold_time;
	gint64 history_time; /* for which an ended lease is kept one by one, or 0 for the default */
	Sharing sharing;
	FenceRules fence;
	Patience strays, idle;
	GPtrArray *warnings;
	bool written; /* its file is there and says something */
} Policy;

/* What holds where there is no file. */
Policy *policy_new(void);

/* The whole file is checked, whatever part of it holds on this host. */
Policy *policy_parse(const char *file, const char *bytes, size_t size, const char *hostname,
		     GError **error);

void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

Label *label_new(const char *name);
void label_free(Label *label);
Tenant *tenant_new(const char *name);

/* The most GPUs that one lease of a tenant may count as. The tenant may be NULL. */
unsigned tenant_quota(const Tenant *tenant);

/* Whether the GPU has any of these labels. */
bool labels_include_gpu(const GPtrArray *labels, const Gpu *gpu);

/* Whether they are root, or one of the fence's exempt users. */
bool policy_exempts(const Policy *policy, const Person *person);

/* NULL if there is none. */
const Tenant *policy_tenant(const Policy *policy, const char *name);

/* Sets each GPU's labels, and whether it is ignored, delegated, shared or in doubt. */
void policy_apply(const Policy *policy, Inventory *inventory);

/*
 * The file's own warnings, one for each label that no GPU here has, and those about sharing. It
 * must have been applied.
 */
json_t *policy_warnings(const Policy *policy, const Inventory *inventory);
