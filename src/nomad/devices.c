#include "nomad/devices.h"

#include "base/text.h"
#include "base/units.h"

typedef struct {
	const Config *config;
	const json_t *offers, *readings;
	const char *outage;
	json_t *groups; /* by vendor, type and name */
} Survey;

static char *name_vendor(const json_t *gpu)
{
	return g_strdelimit(g_ascii_strdown(json_get_text(gpu, "vendor") ?: "unknown", -1), " /",
			    '-');
}

static bool is_served(const Config *config, const json_t *gpu)
{
	g_autofree char *vendor = name_vendor(gpu);

	return config->enabled && config_serves(config, vendor) &&
	       !json_has_text(config->ignored_ids, json_get_text(gpu, "id")) &&
	       !json_has_text(config->ignored_ids, json_get_text(gpu, "parent"));
}

const json_t *devices_find(const Config *config, const json_t *offers, const char *id, bool *shared)
{
	const char *mark = strstr(id, NOMAD_SLOT_MARK);
	g_autofree char *gpu_id = g_strndup(id, mark ? (size_t)(mark - id) : strlen(id));

	*shared = mark;
	json_each(gpu, json_object_get(offers, "gpus"))
		if (text_same(json_get_text(gpu, "id"), gpu_id) && is_served(config, gpu))
			return gpu;
	return NULL;
}

static void put_text(json_t *attributes, const char *name, const char *text)
{
	if (text && *text)
		json_object_set_new(attributes, name, json_pack("{s:o}", "text", json_text(text)));
}

static void put_number(json_t *attributes, const char *name, gint64 value, gint64 divisor,
		       const char *unit)
{
	if (value >= 0)
		json_object_set_new(attributes, name,
				    json_pack("{s:I, s:s*}", "number",
					      (json_int_t)(value / divisor), "unit", unit));
}

/* As NVIDIA's plugin reckons it. */
static gint64 pci_bandwidth(const json_t *readings)
{
	const gint64 generation = json_get_number(readings, "pcie-generation");
	const gint64 lanes = json_get_number(readings, "pcie-lanes");

	if (generation == UNKNOWN || lanes == UNKNOWN)
		return UNKNOWN;
	return generation >= 3 && generation <= 6 ? lanes * 1024 * (generation - 2) : 0;
}

static const char *describe_sharing(const json_t *sharing)
{
	if (!json_is_object(sharing))
		return "unset";
	return json_get_flag(sharing, "available") ? "active" : json_get_text(sharing, "state");
}

/* Each label is also in one list, so that a job can ask for any of several. */
static void put_site(json_t *attributes, json_t *labels)
{
	g_autoptr(GString) all = g_string_new(NULL);
	const char *name;
	json_t *value;

	json_object_foreach(labels, name, value) {
		g_autofree char *key = g_strconcat("site.", name, NULL);

		put_text(attributes, key, json_string_value(value));
		if (!strchr(name, ',') && !strchr(json_string_value(value), ','))
			text_append_item(all, ",", "%s,%s=%s", name, name,
					 json_string_value(value));
	}
	put_text(attributes, "site_labels", all->str);
}

static json_t *list_attributes(const Survey *survey, const json_t *gpu)
{
	const json_t *readings = json_object_get(survey->readings, json_get_text(gpu, "id"));
	const gint64 persistence = json_get_number(readings, "persistence");
	json_t *attributes = json_object();

	put_text(attributes, "model", json_get_text(gpu, "name"));
	put_number(attributes, "memory", json_get_number(gpu, "memory-bytes"), MEBIBYTE, "MiB");
	put_text(attributes, "driver_version", json_get_text(gpu, "driver-version"));
	put_text(attributes, "compute_capability", json_get_text(gpu, "compute-capability"));
	put_text(attributes, "display_state", json_get_text(gpu, "display-mode"));
	put_text(attributes, "persistence_mode",
		 persistence == UNKNOWN ? NULL
		 : persistence		? "Enabled"
					: "Disabled");
	put_number(attributes, "power", json_get_number(readings, "power-limit-milliwatts"), 1000,
		   "W");
	put_number(attributes, "bar1", json_get_number(readings, "bar1-bytes"), MEBIBYTE, "MiB");
	put_number(attributes, "cores_clock", json_get_number(readings, "max-core-mhz"), 1, "MHz");
	put_number(attributes, "memory_clock", json_get_number(readings, "max-memory-mhz"), 1,
		   "MHz");
	put_number(attributes, "pci_bandwidth", pci_bandwidth(readings), 1, "MB/s");
	put_text(attributes, "shared", describe_sharing(json_object_get(gpu, "sharing")));
	put_site(attributes, json_object_get(survey->offers, "site-labels"));
	return attributes;
}

/*
 * A group's attribute must hold of each of its GPUs: it is the least number, or a text that all
 * have.
 */
static void narrow(json_t *attributes, const json_t *other)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe(attributes, next, name, value)
	{
		const json_t *theirs = json_object_get(other, name);
		const gint64 number = json_get_number(theirs, "number");

		if (number != UNKNOWN && number < json_get_number(value, "number"))
			json_object_set_new(value, "number", json_integer(number));
		else if (number == UNKNOWN && !json_equal(value, theirs))
			json_object_del(attributes, name);
	}
}

static void keep_common(json_t *labels, json_t *other)
{
	for (size_t i = json_array_size(labels); i-- > 0;)
		if (!json_has_text(other, json_string_value(json_array_get(labels, i))))
			json_array_remove(labels, i);
}

static const char *name_group(const Config *config, const json_t *gpu)
{
	json_each(label, config->group_labels)
		if (json_has_text(json_object_get(gpu, "labels"), json_string_value(label)))
			return json_string_value(label);
	return json_get_text(gpu, "name") ?: "N/A";
}

char *devices_name_group(const Config *config, const json_t *gpu, const char *id)
{
	const char *mark = strstr(id, NOMAD_SLOT_MARK);

	return mark ? g_strdup_printf("%s #%s", name_group(config, gpu),
				      mark + strlen(NOMAD_SLOT_MARK))
		    : g_strdup(name_group(config, gpu));
}

/* That of the lease on a device, or NULL. */
static const json_t *find_task(const json_t *offers, const char *id)
{
	json_each(lease, json_object_get(offers, "leases"))
		if (json_has_text(json_object_get(json_object_get(lease, "task"), "devices"), id))
			return json_object_get(lease, "task");
	return NULL;
}

/* Little is known of a GPU that is out of service, so it describes a group only if all are. */
static void describe(json_t *group, const json_t *gpu, json_t *attributes)
{
	const bool in_service =
		!json_get_text(gpu, "health-reason") && !json_get_flag(gpu, "drained");
	const bool others_are = json_get_flag(group, "in-service");
	json_t *labels = json_object_get(gpu, "labels");

	if (!json_object_get(group, "attributes") || (in_service && !others_are)) {
		json_object_update_new(group, json_pack("{s:O, s:o, s:b}", "attributes", attributes,
							"labels", json_copy(labels), "in-service",
							in_service));
	} else if (in_service == others_are) {
		narrow(json_object_get(group, "attributes"), attributes);
		keep_common(json_object_get(group, "labels"), labels);
	}
}

/* Takes the attributes. With no `reason` the device is healthy. */
static void add_device(const Survey *survey, const json_t *gpu, const char *id, const char *type,
		       const char *name, json_t *attributes, const char *reason)
{
	g_autoptr(json_t) own = attributes;
	g_autofree char *vendor = name_vendor(gpu), *key = g_strjoin("/", vendor, type, name, NULL);
	json_t *group = json_object_get(survey->groups, key);

	if (!group) {
		group = json_pack("{s:s, s:s, s:s, s:[]}", "vendor", vendor, "type", type, "name",
				  name, "instances");
		json_object_set_new(survey->groups, key, group);
	}
	describe(group, gpu, own);
	/* Nomad counts by group, and would take it for free. */
	const char *booked_in = json_get_text(find_task(survey->offers, id), "group");

	if (booked_in && !g_str_equal(booked_in, name))
		reason = "a task has it from before its group was renamed";
	reason = survey->outage ?: reason;
	json_array_append_new(json_object_get(group, "instances"),
			      json_pack("{s:s, s:b, s:o, s:{s:O}, s:O}", "id", id, "healthy",
					!reason, "reason", json_text(reason), "locality", "pci",
					json_object_get(gpu, "pci"), "gpu",
					json_object_get(gpu, "id")));
}

/* Nomad counts its own leases itself, so those are healthy for as long as their GPU is. */
static void add_shares(const Survey *survey, const json_t *gpu, const json_t *shares)
{
	gint64 vacant = json_get_number(shares, "vacant");

	for (int slot = 1; slot <= json_get_number(shares, "count"); slot++) {
		g_autofree char *id =
			g_strdup_printf("%s" NOMAD_SLOT_MARK "%d", json_get_text(gpu, "id"), slot);
		g_autofree char *name = devices_name_group(survey->config, gpu, id);
		const char *reason = find_task(survey->offers, id)
					     ? json_get_text(gpu, "health-reason")
				     : vacant-- > 0 ? NULL
						    : json_get_text(shares, "withdrawn");
		json_t *attributes = list_attributes(survey, gpu);

		put_number(attributes, "gpu_memory", json_get_number(gpu, "memory-bytes"), MEBIBYTE,
			   "MiB");
		put_number(attributes, "memory", json_get_number(shares, "memory-bytes"), MEBIBYTE,
			   "MiB");
		put_number(attributes, "compute", json_get_number(shares, "compute-percent"), 1,
			   NULL);
		put_text(attributes, "sharing",
			 json_get_text(json_object_get(gpu, "sharing"), "mode"));
		add_device(survey, gpu, id, NOMAD_SHARE, name, attributes, reason);
	}
}

/* Nomad looks at a blocked job again when an attribute changes, but not when health does. */
static void complete(json_t *group)
{
	json_t *attributes = json_object_get(group, "attributes");
	g_autoptr(GString) labels = g_string_new(NULL);
	gint64 healthy = 0;

	json_each(label, json_object_get(group, "labels"))
		text_append_item(labels, ",", "%s", json_string_value(label));
	json_each(instance, json_object_get(group, "instances"))
		healthy += json_get_flag(instance, "healthy");
	put_text(attributes, "labels", labels->str);
	put_number(attributes, "healthy_count", healthy, 1, NULL);
}

json_t *devices_fingerprint(const Config *config, const json_t *offers, const json_t *readings,
			    const char *outage)
{
	g_autoptr(json_t) by_name = json_object();
	const Survey survey = { config, offers, readings, outage, by_name };
	json_t *groups = json_array(), *group;
	const char *key;

	json_each(gpu, json_object_get(offers, "gpus")) {
		if (!is_served(config, gpu))
			continue;
		add_device(&survey, gpu, json_get_text(gpu, "id"), NOMAD_WHOLE,
			   name_group(config, gpu), list_attributes(&survey, gpu),
			   json_get_text(gpu, "withdrawn"));
		add_shares(&survey, gpu, json_object_get(gpu, "shares"));
	}
	json_object_foreach(by_name, key, group) {
		complete(group);
		json_array_append(groups, group);
	}
	return json_pack("{s:o}", "groups", groups);
}
