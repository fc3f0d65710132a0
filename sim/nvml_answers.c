#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "image.h"
#include "nvml.h"

static GMutex lock;

/* So that one can see how often the driver is woken. */
static void log_call(const char *key)
{
	static int fd = -1;
	g_autofree char *line = g_strconcat(key, "\n", NULL);

	if (fd < 0) {
		g_autofree char *path = driver_path("nvml.log");

		fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
	}
	fd_write_all(fd, line, strlen(line));
}

/* The file is read again when it changes. While it is half written, the old answers stand. */
static const json_t *current_answers(void)
{
	static json_t *image;
	static struct stat seen;
	const char *path = g_getenv(IMAGE_VARIABLE);
	struct stat facts;

	if (path && stat(path, &facts) == 0 &&
	    (facts.st_ino != seen.st_ino || facts.st_size != seen.st_size ||
	     memcmp(&facts.st_mtim, &seen.st_mtim, sizeof(seen.st_mtim)) != 0)) {
		g_autoptr(json_t) document = image_read_document(path, NULL);
		json_t *next = document ? image_from_document(document, NULL) : NULL;

		if (next) {
			json_decref(image);
			image = next;
			seen = facts;
		}
	}
	return json_object_get(image, "nvml");
}

static json_t *look_up(const char *device, const char *key)
{
	g_autofree char *card = g_strndup(device ?: "", strcspn(device ?: "", "/"));

	g_mutex_lock(&lock);
	const json_t *answers = current_answers();
	json_t *answer = json_deep_copy(json_object_get(answers, "") ?: json_object_get(answers, card)
									 ?: json_object_get(answers, key));

	log_call(key);
	g_mutex_unlock(&lock);
	return answer;
}

NvmlCode nvml_answer(const char *device, const char *function, gint64 index, json_t **values)
{
	g_autoptr(GString) key = g_string_new(device);

	g_string_append_printf(key, "%s%s", device ? " " : "", function);
	if (index != UNKNOWN)
		g_string_append_printf(key, " %d", (int)index);
	g_autoptr(json_t) answer = look_up(device, key->str);

	while (json_integer_value(answer) == ANSWER_HANGS)
		pause();
	if (json_integer_value(answer) == ANSWER_CRASHES)
		raise(SIGKILL);
	if (!json_is_array(answer))
		return json_integer_value(answer) ?: CODE_NOT_SUPPORTED;
	if (values)
		*values = g_steal_pointer(&answer);
	return CODE_SUCCESS;
}
