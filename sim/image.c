#include "image.h"

#include "base/file.h"
#include "base/text.h"

enum { CAPTURE_VERSION = 1 };

static char *read_text(const char *path, GError **error)
{
	autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) raw = fd < 0 ? NULL : fd_read_all(fd);

	if (!raw)
		fail_errno(error, "cannot read %s", path);
	return raw ? text_decode(raw->str, raw->len) : NULL;
}

json_t *image_read_document(const char *path, GError **error)
{
	g_autofree char *text = read_text(path, error);
	json_error_t complaint;
	json_t *document = text ? json_loads(text, JSON_REJECT_DUPLICATES, &complaint) : NULL;

	if (text && !document)
		fail(error, ERROR_FAILED, "%s:%d:%d: %s", path, complaint.line, complaint.column,
		     complaint.text);
	return document;
}

json_t *image_from_document(json_t *document, GError **error)
{
	if (json_get_number(document, "capture") == CAPTURE_VERSION)
		return json_incref(document);
	if (json_object_get(document, "capture")) {
		fail(error, ERROR_FAILED, "this release replays captures of version %d",
		     CAPTURE_VERSION);
		return NULL;
	}
	g_autoptr(Spec) spec = spec_read(document, error);

	if (!spec)
		return NULL;
	json_t *image = json_object();

	image_add_sysfs(image, spec);
	image_add_nvml(image, spec);
	return image;
}

void image_put(json_t *image, const char *section, json_t *value, const char *format, ...)
{
	g_autofree char *key = FORMAT_ARGUMENTS(format);

	if (!json_object_get(image, section))
		json_object_set_new(image, section, json_object());
	json_object_set_new(json_object_get(image, section), key, value);
}
