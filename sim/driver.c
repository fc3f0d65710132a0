#include "driver.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "host/discovery/nvml_abi.h"
#include "image.h"

char *driver_path(const char *format, ...)
{
	g_autofree char *root = g_path_get_dirname(g_getenv(IMAGE_VARIABLE) ?: "/nonexistent/");
	g_autofree char *name = FORMAT_ARGUMENTS(format);

	return g_build_filename(root, name, NULL);
}

/* The description points into its document. */
typedef struct {
	json_t *document;
	Spec *spec;
} Reading;

static void *read_spec(void *unused)
{
	Reading *reading = g_new(Reading, 1);

	reading->document = image_read_document(g_getenv(IMAGE_VARIABLE) ?: "", NULL);
	reading->spec = reading->document ? spec_read(reading->document, NULL) : NULL;
	return reading;
}

const Spec *driver_spec(void)
{
	static GOnce once = G_ONCE_INIT;

	return ((const Reading *)g_once(&once, read_spec, NULL))->spec;
}

bool driver_is_615(void)
{
	return driver_spec() && g_ascii_strtoll(driver_spec()->driver_version, NULL, 10) >= 615;
}

static bool save(const char *path, json_t *taken)
{
	g_autoptr(json_t) value = taken;
	g_autofree char *text = json_dumps(value, 0);

	return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, NULL);
}

bool driver_add_use(const char *card, Use use)
{
	g_autofree char *path = driver_path(DRIVER_DIRECTORY "/use-%s-%d", card, use.pid);

	return save(path, json_pack("{s:i, s:I, s:b, s:I, s:I}", "pid", use.pid, "bytes",
				    (json_int_t)use.bytes, "mps", use.through_mps, "instance",
				    (json_int_t)use.instance, "compute-instance",
				    (json_int_t)use.compute_instance));
}

/* A zombie has no program. */
static bool is_running(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
	g_autofree char *command = file_read(AT_FDCWD, path);

	return command && *command;
}

GArray *driver_uses(const char *card)
{
	g_autofree char *directory = driver_path(DRIVER_DIRECTORY);
	g_autofree char *prefix = g_strdup_printf("use-%s-", card);
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, directory);
	GArray *uses = g_array_new(FALSE, FALSE, sizeof(Use));

	array_foreach(const char, name, names) {
		if (!g_str_has_prefix(name, prefix) || text_to_number(name + strlen(prefix)) < 0)
			continue;
		g_autofree char *path = g_build_filename(directory, name, NULL);
		g_autoptr(json_t) json = json_load_file(path, 0, NULL);
		const Use use = { (pid_t)json_get_number(json, "pid"),
				  json_get_number(json, "bytes"), json_get_flag(json, "mps"),
				  json_get_number(json, "instance"),
				  json_get_number(json, "compute-instance") };

		if (is_running(use.pid))
			g_array_append_val(uses, use);
	}
	return uses;
}

static char *setting_path(const char *card, const char *cgroup)
{
	return cgroup ? driver_path(DRIVER_DIRECTORY "/limit-%s-%s", card,
				    strrchr(cgroup, '/') ? strrchr(cgroup, '/') + 1 : cgroup)
		      : driver_path(DRIVER_DIRECTORY "/mode-%s", card);
}

gint64 driver_setting(const char *card, const char *cgroup)
{
	g_autofree char *path = setting_path(card, cgroup);
	g_autoptr(json_t) json = json_load_file(path, 0, NULL);

	return json_get_number(json, "value");
}

bool driver_set(const char *card, const char *cgroup, gint64 value)
{
	g_autofree char *path = setting_path(card, cgroup);

	return geteuid() == 0 && save(path, json_pack("{s:I}", "value", (json_int_t)value));
}

bool driver_is_exclusive(const SpecDevice *card)
{
	const gint64 mode = driver_setting(card->pci, NULL);

	return mode == UNKNOWN ? text_same(card->compute_mode, "Exclusive_Process")
			       : mode == ABI_MODE_EXCLUSIVE_PROCESS;
}
