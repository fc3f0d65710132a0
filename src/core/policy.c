#include "core/policy.h"

#include "base/array.h"
#include "base/text.h"
#include "core/pattern.h"

Label *label_new(const char *name)
{
	Label *label = g_new(Label, 1);

	*label = (Label){ .name = g_strdup(name),
			  .patterns = array_new(pattern_free),
			  .cap = UNLIMITED };
	return label;
}

void label_free(Label *label)
{
	g_free(label->name);
	g_ptr_array_unref(label->patterns);
	g_free(label->delegate);
	g_free(label->place);
	g_free(label);
}

Tenant *tenant_new(const char *name)
{
	Tenant *tenant = g_new(Tenant, 1);

	*tenant = (Tenant){
		.name = g_strdup(name),
		.users = array_new(g_free),
		.groups = array_new(g_free),
		.nomad_namespaces = array_new(g_free),
		.labels = g_ptr_array_new(),
		.max_gpus = UNLIMITED,
		.max_gpus_per_user = UNLIMITED,
		.max_compute = UNLIMITED,
	};
	return tenant;
}

unsigned tenant_quota(const Tenant *tenant)
{
	return tenant ? MIN(tenant->max_gpus, tenant->max_gpus_per_user) : UNLIMITED;
}

static void tenant_free(Tenant *tenant)
{
	g_free(tenant->name);
	g_ptr_array_unref(tenant->users);
	g_ptr_array_unref(tenant->groups);
	g_ptr_array_unref(tenant->nomad_namespaces);
	g_ptr_array_unref(tenant->labels);
	g_free(tenant);
}

static void launcher_free(Launcher *launcher)
{
	g_free(launcher->user);
	g_clear_pointer(&launcher->tenants, g_ptr_array_unref);
	g_free(launcher);
}

Policy *policy_new(void)
{
	Policy *policy = g_new(Policy, 1);

	*policy = (Policy){
		.labels = array_new(label_free),
		.tenant_index = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
						      (GDestroyNotify)tenant_free),
		.launchers = array_new(launcher_free),
		.observers = array_new(g_free),
		.ignored = array_new(pattern_free),
		.extra_drivers = array_new(g_free),
		.hold_time = POLICY_DEFAULT_HOLD,
		.fence = { false, array_new(g_free), array_new(g_free), array_new(g_free) },
		.strays = { FOREVER, FOREVER },
		.idle = { FOREVER, FOREVER },
		.warnings = array_new(g_free),
	};
	sharing_init(&policy->sharing);
	g_ptr_array_add(policy->observers, g_strdup("gpuward-exporter"));
	return policy;
}

void policy_free(Policy *policy)
{
	g_free(policy->site);
	json_decref(policy->site_labels);
	g_ptr_array_unref(policy->labels);
	g_clear_pointer(&policy->tenants, g_ptr_array_unref);
	g_hash_table_unref(policy->tenant_index);
	g_ptr_array_unref(policy->launchers);
	g_ptr_array_unref(policy->observers);
	g_ptr_array_unref(policy->ignored);
	g_ptr_array_unref(policy->extra_drivers);
	g_ptr_array_unref(policy->warnings);
	g_ptr_array_unref(policy->fence.exempt_users);
	g_ptr_array_unref(policy->fence.slurm_cgroups);
	g_ptr_array_unref(policy->fence.nomad_cgroups);
	sharing_clear(&policy->sharing);
	g_free(policy);
}

bool labels_include_gpu(const GPtrArray *labels, const Gpu *gpu)
{
	array_foreach(const Label, label, labels)
		if (texts_have(gpu->labels, label->name))
			return true;
	return false;
}

bool policy_exempts(const Policy *policy, const Person *person)
{
	array_foreach(const char, name, policy->fence.exempt_users)
		if (g_str_equal(name, person->name) || text_to_number(name) == person->uid)
			return true;
	return person->uid == 0;
}

const Tenant *policy_tenant(const Policy *policy, const char *name)
{
	return name ? g_hash_table_lookup(policy->tenant_index, name) : NULL;
}

static bool may_match(const GPtrArray *patterns, const Gpu *gpu)
{
	array_foreach(const Pattern, pattern, patterns)
		if (pattern_may_match(pattern, gpu))
			return true;
	return false;
}

/* An unknown value matches nothing, which must not set a delegated or ignored GPU free. */
static const char *doubt_about(const Policy *policy, const Gpu *gpu)
{
	const bool unread = gpu_is_from(gpu, VENDOR_NVIDIA) && gpu->memory_bytes == UNKNOWN &&
			    !gpu->compute_mode && !gpu->compute_capability;

	if (!unread || gpu->ignored || gpu->delegate)
		return NULL;
	if (may_match(policy->ignored, gpu))
		return "without NVML, the policy cannot tell whether it is ignored";
	array_foreach(const Label, label, policy->labels)
		if (label->delegate && may_match(label->patterns, gpu))
			return "without NVML, the policy cannot tell whether it is delegated";
	return NULL;
}

void policy_apply(const Policy *policy, Inventory *inventory)
{
	array_foreach(Gpu, gpu, inventory->gpus) {
		g_ptr_array_set_size(gpu->labels, 0);
		text_set(&gpu->delegate, NULL);
		text_set(&gpu->doubt, NULL);
		gpu->ignored = patterns_match(policy->ignored, gpu);
		array_foreach(const Label, label, policy->labels) {
			if (gpu->ignored || (!label->all && !patterns_match(label->patterns, gpu)))
				continue;
			g_ptr_array_add(gpu->labels, g_strdup(label->name));
			text_set(&gpu->delegate, gpu->delegate ?: label->delegate);
		}
		text_set(&gpu->doubt, doubt_about(policy, gpu));
		sharing_apply(&policy->sharing, gpu);
	}
}

/* GPUs of which the same is to be said are named together. */
static void warn_of_sharing(const Policy *policy, const Inventory *inventory, json_t *warnings)
{
	g_autoptr(json_t) subjects = json_object();
	const char *remark;
	json_t *indexes;

	array_foreach(const Gpu, gpu, inventory->gpus) {
		g_autofree char *text =
			gpu->ineligible ? g_strconcat("not shared, because ", gpu->ineligible, NULL)
					: g_strdup(sharing_warning(&policy->sharing, gpu));
		const char *earlier = text ? json_get_text(subjects, text) : NULL;

		if (text)
			json_object_set_new(subjects, text,
					    json_sprintf("%s%s%u", earlier ?: "",
							 earlier ? ", " : "", gpu->index));
	}
	json_object_foreach(subjects, remark, indexes)
		json_array_append_new(
			warnings, json_sprintf("GPU %s: %s", json_string_value(indexes), remark));
}

static void warn_of_tenants_without_shares(const Policy *policy, json_t *warnings)
{
	if (!policy->tenants || policy->sharing.rules->len > 0)
		return;
	array_foreach(const Tenant, tenant, policy->tenants)
		if (tenant->max_memory || tenant->max_compute < 100)
			json_array_append_new(
				warnings,
				json_sprintf(
					"the tenant %s has max-memory or max-compute, which refuse it larger GPUs whole, and no GPU is in 'sharing'",
					tenant->name));
}

json_t *policy_warnings(const Policy *policy, const Inventory *inventory)
{
	json_t *warnings = json_texts(policy->warnings);

	array_foreach(const Label, label, policy->labels) {
		bool used = false;

		array_foreach(const Gpu, gpu, inventory->gpus)
			used |= texts_have(gpu->labels, label->name);
		if (!used)
			json_array_append_new(
				warnings, json_text_take(g_strdup_printf(
						  "%s: the label '%s' matches no GPU on this host",
						  label->place, label->name)));
	}
	warn_of_sharing(policy, inventory, warnings);
	warn_of_tenants_without_shares(policy, warnings);
	return warnings;
}
