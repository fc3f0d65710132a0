#include "spec.h"

#include "base/array.h"
#include "base/file.h"
#include "base/units.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *const spec_compute_modes[] = { "Default", "Exclusive_Thread", "Prohibited",
					   "Exclusive_Process", NULL };
const char *const spec_display_modes[] = { "Disabled", "Enabled", NULL };
static const char *const nvml_behaviours[] = { "works", "fails", "hangs", "crashes", NULL };

typedef enum {
	TEXT,
	NUMBER,
	FLAG
} Kind;

typedef struct {
	const char *key;
	Kind kind;
	size_t offset;
	const char *shape;	    /* of a text, as a regular expression, */
	const char *example;	    /* with one that fits */
	const char *const *choices; /* of a text */
	gint64 most;		    /* of a number */
} Field;

#define DEVICE(member) offsetof(SpecDevice, member)

static const Field device_fields[] = {
	{ "pci", TEXT, DEVICE(pci), "^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]$",
	  "0000:3b:00.0" },
	{ "vendor", TEXT, DEVICE(vendor), "^0x[0-9a-f]{4}$", "0x10de" },
	{ "driver", TEXT, DEVICE(driver), "^[\\w-]*$", "nvidia" },
	{ "id", TEXT, DEVICE(id), "^GPU-[0-9a-f-]{1,64}$", "GPU-b75c47d9" },
	{ "name", TEXT, DEVICE(name) },
	{ "serial", TEXT, DEVICE(serial) },
	{ "compute-capability", TEXT, DEVICE(compute_capability), "^\\d{1,3}\\.\\d{1,3}$", "8.6" },
	{ "compute-mode", TEXT, DEVICE(compute_mode), .choices = spec_compute_modes },
	{ "display-mode", TEXT, DEVICE(display_mode), .choices = spec_display_modes },
	{ "memory-bytes", NUMBER, DEVICE(memory_bytes), .most = G_MAXINT64 },
	{ "numa", NUMBER, DEVICE(numa), .most = 1023 },
	{ "minor", NUMBER, DEVICE(minor), .most = 247 },
	{ "card", NUMBER, DEVICE(card), .most = 0xfffff },
	{ "render", NUMBER, DEVICE(render), .most = 0xfffff },
	{ "lost", FLAG, DEVICE(lost) },
	{ "asleep", FLAG, DEVICE(asleep) },
	{ 0 },
};

static const Field host_fields[] = {
	{ "description", TEXT, offsetof(Spec, description) },
	{ "driver-version", TEXT, offsetof(Spec, driver_version), "^\\d+(\\.\\d+)+$",
	  "550.163.01" },
	{ "nvml", TEXT, offsetof(Spec, nvml), .choices = nvml_behaviours },
	{ 0 },
};

static bool check_text(const Field *field, const char *text, GError **error)
{
	if (!text)
		return fail(error, ERROR_FAILED, "'%s' must be a string", field->key);
	if (field->shape && !g_regex_match_simple(field->shape, text, G_REGEX_DOLLAR_ENDONLY, 0))
		return fail(error, ERROR_FAILED, "'%s' must look like \"%s\", not \"%s\"",
			    field->key, field->example, text);
	if (field->choices && !g_strv_contains(field->choices, text)) {
		g_autofree char *choices = g_strjoinv(", ", (char **)field->choices);

		return fail(error, ERROR_FAILED, "'%s' must be one of %s", field->key, choices);
	}
	return true;
}

static bool read_field(const Field *field, const json_t *value, void *target, GError **error)
{
	const gint64 number = json_is_integer(value) ? json_integer_value(value) : UNKNOWN;

	switch (field->kind) {
	case TEXT:
		G_STRUCT_MEMBER(const char *, target, field->offset) = json_string_value(value);
		return check_text(field, json_string_value(value), error);
	case NUMBER:
		G_STRUCT_MEMBER(gint64, target, field->offset) = number;
		return (number >= 0 && number <= field->most) ||
		       fail(error, ERROR_FAILED,
			    "'%s' must be a whole number, 0 to %" G_GINT64_FORMAT, field->key,
			    field->most);
	default:
		G_STRUCT_MEMBER(bool, target, field->offset) = json_is_true(value);
		return json_is_boolean(value) ||
		       fail(error, ERROR_FAILED, "'%s' must be true or false", field->key);
	}
}

static bool read_fields(const Field *fields, json_t *object, void *target, GError **error)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		return fail(error, ERROR_FAILED, "expected an object");
	json_object_foreach(object, key, value) {
		const Field *field = fields;

		while (field->key && !g_str_equal(field->key, key))
			field++;
		if (!field->key)
			return fail(error, ERROR_FAILED, "unknown key '%s'", key);
		if (!json_is_null(value) && !read_field(field, value, target, error))
			return false;
	}
	return true;
}

bool spec_is_nvidia(const SpecDevice *device)
{
	return g_str_equal(device->driver, "nvidia");
}

static bool claim(GHashTable *taken, char *name, GError **error)
{
	return g_hash_table_add(taken, name) ||
	       fail(error, ERROR_FAILED, "%s is given twice", name);
}

static bool claim_number(GHashTable *taken, const char *what, gint64 number, GError **error)
{
	return number == UNKNOWN ||
	       claim(taken, g_strdup_printf("%s %d", what, (int)number), error);
}

static bool read_device(Spec *spec, json_t *object, GHashTable *taken, GError **error)
{
	SpecDevice *device = g_new(SpecDevice, 1);

	*device = (SpecDevice){ .vendor = "0x10de", .driver = "nvidia" };
	device->memory_bytes = device->numa = device->minor = device->card = device->render =
		UNKNOWN;
	g_ptr_array_add(spec->devices, device);
	if (!read_fields(device_fields, object, device, error))
		return false;
	if (!device->pci)
		return fail(error, ERROR_FAILED, "'pci' is missing");
	if (spec_is_nvidia(device) && (!device->id || !device->name || device->minor == UNKNOWN))
		return fail(error, ERROR_FAILED, "an NVIDIA card needs 'id', 'name' and 'minor'");
	return claim(taken, g_strdup(device->pci), error) &&
	       (!device->id || claim(taken, g_strdup(device->id), error)) &&
	       claim_number(taken, "minor", device->minor, error) &&
	       claim_number(taken, "DRM minor", device->card, error) &&
	       claim_number(taken, "DRM minor", device->render, error);
}

static int compare_devices(const void *left, const void *right)
{
	const char *a = (*(SpecDevice *const *)left)->pci, *b = (*(SpecDevice *const *)right)->pci;

	return (int)strlen(a) - (int)strlen(b) ?: strcmp(a, b);
}

static bool read_host(Spec *spec, GError **error)
{
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(json_t) rest = json_copy(spec->document);
	json_t *devices = json_object_get(spec->document, "devices");

	json_object_del(rest, "devices");
	if (!read_fields(host_fields, rest, spec, error))
		return false;
	if (!json_is_array(devices))
		return fail(error, ERROR_FAILED, "'devices' must be a list");
	json_each(device, devices)
		if (!read_device(spec, device, taken, error))
			return fail_within(error, "device %u", spec->devices->len);
	g_ptr_array_sort(spec->devices, compare_devices);
	return true;
}

/* Editors on Windows save with a byte order mark, and some in UTF-16. */
static char *read_text(const char *path, GError **error)
{
	autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) raw = fd < 0 ? NULL : fd_read_all(fd);

	if (!raw) {
		fail_errno(error, "cannot read %s", path);
		return NULL;
	}
	if (!g_str_has_prefix(raw->str, "\xff\xfe") && !g_str_has_prefix(raw->str, "\xfe\xff"))
		return g_strdup(raw->str + (g_str_has_prefix(raw->str, BYTE_ORDER_MARK)
						    ? strlen(BYTE_ORDER_MARK)
						    : 0));
	char *text = g_convert(raw->str, (gssize)raw->len, "UTF-8", "UTF-16", NULL, NULL, error);

	if (!text)
		fail_within(error, "%s", path);
	return text;
}

Spec *spec_load(const char *path, GError **error)
{
	g_autofree char *text = read_text(path, error);
	json_error_t complaint;

	if (!text)
		return NULL;
	g_autoptr(Spec) spec = g_new(Spec, 1);

	*spec = (Spec){
		.document = json_loads(text, JSON_REJECT_DUPLICATES, &complaint),
		.driver_version = "550.163.01",
		.nvml = "works",
		.devices = array_new(g_free),
	};
	if (!spec->document)
		fail(error, ERROR_FAILED, "%s:%d:%d: %s", path, complaint.line, complaint.column,
		     complaint.text);
	else if (!read_host(spec, error))
		fail_within(error, "%s", path);
	else
		return g_steal_pointer(&spec);
	return NULL;
}

void spec_free(Spec *spec)
{
	json_decref(spec->document);
	g_ptr_array_unref(spec->devices);
	g_free(spec);
}
