/*
 * From a file whose form is sound to the policy of one host: names are resolved, and sites applied.
 */
#include "base/array.h"
#include "base/names.h"
#include "base/schema.h"
#include "base/text.h"
#include "core/pattern_yaml.h"
#include "core/policy.h"
#include "core/policy_guards.h"
#include "core/policy_schema.h"

typedef struct {
	Policy *policy;
	const YamlNode *root, *site;
	Names labels, profiles, tenants, sites;
	GHashTable *labels_here; /* name to Label */
} Parser;

static char *place_of(const YamlNode *node)
{
	return g_strdup_printf("%s:%u:%u", node->file, node->line, node->column);
}

static G_GNUC_PRINTF(3, 4) void warn(const Parser *parser, const YamlNode *node, const char *format,
				     ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format), *place = place_of(node);

	g_ptr_array_add(parser->policy->warnings, g_strjoin(": ", place, message, NULL));
}

static unsigned read_count(const YamlNode *node)
{
	return schema_number(node, UNLIMITED);
}

static bool add_pattern(GPtrArray *patterns, const YamlNode *node, const char *text, GError **error)
{
	Pattern *pattern = pattern_from_yaml(node, text, error);

	if (!pattern)
		return false;
	g_ptr_array_add(patterns, pattern);
	return (!pattern_reads(pattern, "labels") && !pattern_reads(pattern, "delegated-to")) ||
	       yaml_fail(
		       error, node,
		       "'labels' and 'delegated-to' come from the policy, which cannot match on them");
}

/* An id stands for its GPU, or for every part of its card. */
static bool read_gpus(const YamlNode *list, GPtrArray *patterns, GError **error)
{
	g_autoptr(GPtrArray) items = yaml_items(list);

	if (!patterns_check_commas(list, error))
		return false;

	array_foreach(const YamlNode, item, items) {
		g_autofree char *by_id = g_strdup_printf("id == '%s'", item->text);
		g_autofree char *by_parent = g_strdup_printf("parent == '%s'", item->text);
		const bool is_id = g_regex_match_simple("^(GPU|MIG|pci|platform)-[^ =<>'\"]+$",
							item->text, G_REGEX_CASELESS, 0);

		if (!add_pattern(patterns, item, is_id ? by_id : item->text, error) ||
		    (is_id && !add_pattern(patterns, item, by_parent, error)))
			return false;
	}
	return true;
}

static bool read_label(Label *label, const YamlNode *section, GError **error)
{
	const YamlNode *list = yaml_value(section, "gpu-patterns");
	g_autoptr(GPtrArray) patterns = yaml_items(list);

	if (!patterns_check_commas(list, error))
		return false;
	label->place = place_of(yaml_get(section, "label"));
	label->all = schema_flag(yaml_value(section, "all"));
	label->cap = read_count(yaml_value(section, "max-number-gpus"));
	array_foreach(const YamlNode, pattern, patterns)
		if (!add_pattern(label->patterns, pattern, pattern->text, error))
			return false;
	return label->all != (patterns->len > 0) ||
	       yaml_fail(error, section,
			 "the label '%s' needs either 'all: true' or 'gpu-patterns'", label->name);
}

/* Those of another site are only checked. A site's own replace the global ones of the same name. */
static bool read_labels(const Parser *parser, const YamlNode *owner, bool here, GError **error)
{
	g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) sections = yaml_items(yaml_value(owner, "gpu-labels"));
	g_autoptr(GPtrArray) elsewhere = array_new(label_free);
	GPtrArray *labels = here ? parser->policy->labels : elsewhere;

	array_foreach(const YamlNode, section, sections) {
		char *name = yaml_get(section, "label")->text;
		Label *label = label_new(name),
		      *old = g_hash_table_lookup(parser->labels_here, name);

		g_ptr_array_add(labels, label);
		if (!names_define(&(Names){ "label", own }, section, "label", error) ||
		    !read_label(label, section, error))
			return false;
		g_hash_table_insert(parser->labels.nodes, name, (YamlNode *)section);
		if (here && old)
			g_ptr_array_remove(labels, old);
		if (here)
			g_hash_table_insert(parser->labels_here, name, label);
	}
	return true;
}

/* By the whole name, or by its first part. */
static bool has_host(const YamlNode *site, const char *hostname)
{
	g_autoptr(GPtrArray) globs = yaml_items(yaml_value(site, "hosts"));
	g_autofree char *first_part = g_strndup(hostname, strcspn(hostname, "."));

	array_foreach(const YamlNode, glob, globs)
		if (glob_matches(glob->text, hostname) || glob_matches(glob->text, first_part))
			return true;
	return false;
}

static void settle_at(Parser *parser, const YamlNode *site)
{
	const YamlNode *labels = yaml_value(site, "labels");
	Policy *policy = parser->policy;

	parser->site = site;
	policy->site = g_strdup(yaml_get(site, "name")->text);
	policy->site_labels = labels ? yaml_pairs(labels) : json_object();
	if (!json_object_get(policy->site_labels, "system/type"))
		json_object_set_new(policy->site_labels, "system/type", json_string("edge"));
	json_object_set_new(policy->site_labels, "system/name", json_text(policy->site));
}

static bool read_sites(Parser *parser, const char *hostname, GError **error)
{
	const YamlNode *list = yaml_get(parser->root, "sites");
	g_autoptr(GPtrArray) sites = yaml_items(yaml_value(parser->root, "sites"));

	array_foreach(const YamlNode, site, sites) {
		if (has_host(site, hostname) && !parser->site)
			settle_at(parser, site);
		if (!names_define(&parser->sites, site, "name", error) ||
		    !read_labels(parser, site, site == parser->site, error))
			return false;
	}
	if (list && !parser->site && yaml_get(parser->root, "tenants"))
		warn(parser, list, "no site has the host '%s', so no tenant has GPUs here",
		     hostname);
	return true;
}

static bool read_delegates(const Parser *parser, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	const YamlNode *list = yaml_value(parser->root, "delegate");
	g_autoptr(GPtrArray) sections = yaml_items(list);

	if (!names_resolve_all(&parser->labels, list, "label", error) ||
	    !names_define_all(&(Names){ "the delegation of", seen }, list, "label", error))
		return false;
	array_foreach(const YamlNode, section, sections) {
		Label *label =
			g_hash_table_lookup(parser->labels_here, yaml_get(section, "label")->text);

		if (label)
			label->delegate = g_strdup(yaml_get(section, "to")->text);
	}
	return true;
}

static bool read_profiles(const Parser *parser, GError **error)
{
	g_autoptr(GPtrArray) profiles = yaml_items(yaml_value(parser->root, "resource-profiles"));

	array_foreach(const YamlNode, profile, profiles)
		if (!names_define(&parser->profiles, profile, "name", error) ||
		    !names_resolve_all(&parser->labels, yaml_value(profile, "gpu-labels"), "name",
				       error))
			return false;
	return true;
}

/* Each key that the profile has replaces what the tenant had. One left empty lifts it. */
static void apply_profile(const Parser *parser, Tenant *tenant, const YamlNode *profile)
{
	g_autoptr(GPtrArray) names = yaml_items(yaml_value(profile, "gpu-labels"));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	if (yaml_get(profile, "gpu-labels"))
		g_ptr_array_set_size(tenant->labels, 0);
	array_foreach(const YamlNode, name, names) {
		Label *label =
			g_hash_table_lookup(parser->labels_here, names_find_in(name, "name")->text);

		if (label && g_hash_table_add(seen, label))
			g_ptr_array_add(tenant->labels, label);
	}
	if (yaml_get(profile, "max-gpus"))
		tenant->max_gpus = read_count(yaml_value(profile, "max-gpus"));
	if (yaml_get(profile, "max-gpus-per-user"))
		tenant->max_gpus_per_user = read_count(yaml_value(profile, "max-gpus-per-user"));
	if (yaml_get(profile, "max-time"))
		tenant->max_time = schema_duration(yaml_value(profile, "max-time"), 0);
	if (yaml_get(profile, "max-memory"))
		tenant->max_memory = schema_size(yaml_value(profile, "max-memory"), 0);
	if (yaml_get(profile, "max-compute"))
		tenant->max_compute = read_count(yaml_value(profile, "max-compute"));
}

static bool read_profile_of(const Parser *parser, Tenant *tenant, const YamlNode *owner, bool here,
			    GError **error)
{
	const YamlNode *name = yaml_value(owner, "resource-profile");
	const YamlNode *profile = name ? names_resolve(&parser->profiles, name, error) : NULL;

	if (profile && here)
		apply_profile(parser, tenant, profile);
	return profile || !name;
}

static void read_members(const Parser *parser, const YamlNode *list, GPtrArray *names)
{
	g_autoptr(GPtrArray) items = yaml_items(list);

	yaml_add_texts(list, names);
	array_foreach(const YamlNode, item, items)
		if (strchr(item->text, '*') && !g_str_equal(item->text, "*"))
			warn(parser, item,
			     "'%s' is a name and no glob; only \"*\" alone means everyone",
			     item->text);
}

static bool read_tenant(const Parser *parser, const YamlNode *section, GError **error)
{
	g_autoptr(GPtrArray) assignments = yaml_items(yaml_value(section, "assigned-sites"));
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	Tenant *tenant = tenant_new(yaml_get(section, "name")->text);

	g_ptr_array_add(parser->policy->tenants, tenant);
	g_hash_table_insert(parser->policy->tenant_index, tenant->name, tenant);
	read_members(parser, yaml_value(section, "users"), tenant->users);
	read_members(parser, yaml_value(section, "groups"), tenant->groups);
	read_members(parser, yaml_value(section, "nomad-namespaces"), tenant->nomad_namespaces);
	tenant->priority = (int)schema_number(yaml_value(section, "priority"), 0);
	tenant->on_this_site = !yaml_get(parser->root, "sites");
	if (!read_profile_of(parser, tenant, section, true, error))
		return false;
	array_foreach(const YamlNode, assignment, assignments) {
		const YamlNode *site =
			names_resolve(&parser->sites, names_find_in(assignment, "name"), error);

		if (!site ||
		    !names_define(&(Names){ "the assignment to", seen }, assignment, "name",
				  error) ||
		    !read_profile_of(parser, tenant, assignment, site == parser->site, error))
			return false;
		tenant->on_this_site |= site == parser->site;
	}
	if (!tenant->on_this_site)
		g_ptr_array_set_size(tenant->labels, 0);
	return true;
}

static bool read_tenants(const Parser *parser, GError **error)
{
	g_autoptr(GPtrArray) sections = yaml_items(yaml_value(parser->root, "tenants"));

	if (yaml_get(parser->root, "tenants"))
		parser->policy->tenants = g_ptr_array_new();
	array_foreach(const YamlNode, section, sections)
		if (!names_define(&parser->tenants, section, "name", error) ||
		    !read_tenant(parser, section, error))
			return false;
	return true;
}

static bool read_launchers(const Parser *parser, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) sections = yaml_items(yaml_value(parser->root, "launchers"));

	array_foreach(const YamlNode, section, sections) {
		Launcher *launcher = g_new0(Launcher, 1);

		g_ptr_array_add(parser->policy->launchers, launcher);
		launcher->user = g_strdup(names_find_in(section, "user")->text);
		if (yaml_get(section, "tenants"))
			yaml_add_texts(yaml_value(section, "tenants"),
				       launcher->tenants = array_new(g_free));
		if (!names_define(&(Names){ "launcher", seen }, section, "user", error) ||
		    !names_resolve_all(&parser->tenants, yaml_value(section, "tenants"), NULL,
				       error))
			return false;
	}
	return true;
}

static bool read_directory(const YamlNode *node, char **path, GError **error)
{
	if (node && !g_path_is_absolute(node->text))
		return yaml_fail(error, node, "'%s' is no absolute path", node->text);
	*path = node ? g_canonicalize_filename(node->text, "/") : NULL;
	return true;
}

static bool read_mps_daemon(MpsDaemon *daemon, const YamlNode *section, GError **error)
{
	const YamlNode *user = yaml_value(section, "user"), *socket = yaml_value(section, "socket");
	const bool root = !user || g_str_equal(user->text, "root");

	daemon->user = root ? NULL : g_strdup(user->text);
	daemon->multi_user = schema_flag(yaml_value(section, "multi-user"));
	if (socket)
		text_set(&daemon->socket, socket->text);
	if (daemon->multi_user && !root)
		return yaml_fail(error, user, "only root's control daemon can be multi-user");
	return read_directory(yaml_value(section, "pipe-directory"), &daemon->pipe_directory,
			      error) &&
	       read_directory(yaml_value(section, "log-directory"), &daemon->log_directory,
			      error) &&
	       read_directory(yaml_value(section, "shm-directory"), &daemon->shm_directory,
			      error) &&
	       read_gpus(yaml_value(section, "gpus"), daemon->gpus, error);
}

static bool read_sharing(const Parser *parser, GError **error)
{
	const YamlNode *list = yaml_value(parser->root, "sharing"),
		       *mps = yaml_value(parser->root, "mps");
	g_autoptr(GPtrArray) rules = yaml_items(list),
			     daemons = yaml_items(yaml_value(mps, "daemons"));
	Sharing *sharing = &parser->policy->sharing;

	array_foreach(const YamlNode, section, rules) {
		const YamlNode *mode = yaml_value(section, "mode"),
			       *most = yaml_value(section, "max-leases");
		SharingRule *rule = sharing_add_rule(sharing, yaml_get(section, "label")->text);

		if (mode)
			rule->mode =
				g_str_equal(mode->text, "mps") ? SHARING_MPS : SHARING_TIME_SLICE;
		if (most)
			rule->max_leases = read_count(most);
	}
	sharing->multi_user = schema_flag(yaml_value(mps, "multi-user"));
	sharing->set_compute_mode = schema_flag(yaml_value(mps, "set-compute-mode"));
	sharing->namespaces = schema_flag(yaml_value(mps, "namespaces"));
	array_foreach(const YamlNode, section, daemons)
		if (!read_mps_daemon(sharing_add_daemon(sharing), section, error))
			return false;
	return names_resolve_all(&parser->labels, list, "label", error);
}

static bool read_policy(Parser *parser, const char *hostname, GError **error)
{
	const YamlNode *root = parser->root;
	Policy *policy = parser->policy;

	if (!policy_schema_check(root, error))
		return false;
	if (yaml_get(root, "observers"))
		g_ptr_array_set_size(policy->observers, 0);
	yaml_add_texts(yaml_value(root, "observers"), policy->observers);
	yaml_add_texts(yaml_value(root, "extra-drivers"), policy->extra_drivers);
	policy->hold_time = schema_duration(yaml_value(yaml_value(root, "queue"), "hold-time"),
					    policy->hold_time);
	policy->history_time = schema_duration(yaml_value(yaml_value(root, "history"), "keep"), 0);
	return policy_read_guards(policy, root, error) &&
	       read_gpus(yaml_value(root, "ignored-gpus"), policy->ignored, error) &&
	       read_labels(parser, root, true, error) && read_sites(parser, hostname, error) &&
	       read_delegates(parser, error) && read_profiles(parser, error) &&
	       read_tenants(parser, error) && read_launchers(parser, error) &&
	       read_sharing(parser, error);
}

Policy *policy_parse(const char *file, const char *bytes, size_t size, const char *hostname,
		     GError **error)
{
	g_autoptr(YamlDocument) document = yaml_read(file, bytes, size, error);
	g_autoptr(GPtrArray) tables = array_new(g_hash_table_unref);
	g_autoptr(Policy) policy = policy_new();

	if (!document)
		return NULL;
	while (tables->len < 5)
		g_ptr_array_add(tables, g_hash_table_new(g_str_hash, g_str_equal));
	Parser parser = {
		.policy = policy,
		.root = document->root,
		.labels = { "label", tables->pdata[0] },
		.profiles = { "profile", tables->pdata[1] },
		.tenants = { "tenant", tables->pdata[2] },
		.sites = { "site", tables->pdata[3] },
		.labels_here = tables->pdata[4],
	};

	policy->written = parser.root;
	if (!parser.root)
		g_ptr_array_add(
			policy->warnings,
			g_strdup_printf("%s: it is empty, so every user may lease every GPU",
					file));
	else if (!read_policy(&parser, hostname, error))
		return NULL;
	return g_steal_pointer(&policy);
}
