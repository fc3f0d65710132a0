#include "cli/output.h"

#include <stdio.h>

#include "base/file.h"
#include "base/moment.h"
#include "base/text.h"
#include "wire/client.h"

/* JSON escapes C0 controls in any case. This also covers C1, and marks that reorder text. */
void output_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

char *output_time_until(const char *moment)
{
	return moment ? duration_format(moment_time_left(moment)) : NULL;
}

char *output_time_since(const char *moment)
{
	return moment ? duration_format(moment_age(moment)) : NULL;
}

void output_warnings(const json_t *result)
{
	json_each(warning, json_object_get(result, "warnings"))
		say("%s", json_string_value(warning));
}

bool output_flush(GError **error)
{
	return (fflush(stdout) == 0 && !ferror(stdout)) ||
	       fail_errno(error, "cannot write the output");
}

bool output_report(const Usage *usage, char **argv, const char *operation,
		   void (*print)(const json_t *result), GError **error)
{
	const char *json = NULL;
	const Option options[] = { JSON_OPTION(&json), { 0 } };
	char **operands = options_parse(usage, options, argv, error);

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) message = protocol_message(operation);
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);

	if (!result)
		return false;
	output_warnings(result);
	if (json)
		output_json(result);
	else
		print(result);
	return true;
}

void output_as_warnings(json_t *warnings)
{
	json_each(warning, warnings)
		say("warning: %s", json_string_value(warning));
}

bool output_document(const char *key, const char *text, const char *file, bool json, GError **error)
{
	g_autoptr(json_t) wrapped = json_pack("{s:o}", key, json_text(text));

	if (file)
		return file_replace(file, text, error);
	if (json)
		output_json(wrapped);
	else
		fputs(text, stdout);
	return true;
}
