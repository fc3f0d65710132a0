#include "cli/output.h"

#include <stdio.h>

#include "base/text.h"

/* JSON escapes C0 controls in any case. This also covers C1, and marks that reorder text. */
void output_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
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
