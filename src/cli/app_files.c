#include "cli/app_files.h"

#include "base/file.h"
#include "base/options.h"

static YamlDocument *read_file(const char *path, GChecksum *sum, GError **error)
{
	g_autoptr(GString) bytes = file_load(path, YAML_MAX_BYTES, error);

	if (!bytes)
		return NULL;
	g_checksum_update(sum, (const guchar *)bytes->str, (gssize)bytes->len);
	return yaml_read(path, bytes->str, bytes->len, error);
}

App *app_files_read(char **operands, char **digest, GError **error)
{
	if (!operands[0]) {
		fail(error, ERROR_INVALID, "name the application's file");
		return NULL;
	}
	if (operands[1] && !options_expect_end(operands + 2, error))
		return NULL;
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	g_autoptr(YamlDocument) first = read_file(operands[0], sum, error);
	g_autoptr(App) app = first ? app_parse(first, error) : NULL;
	g_autoptr(YamlDocument) second =
		app && operands[1] ? read_file(operands[1], sum, error) : NULL;

	if (!app || (operands[1] && (!second || !app_add_deployment(app, second, error))))
		return NULL;
	*digest = g_strdup(g_checksum_get_string(sum));
	return g_steal_pointer(&app);
}
