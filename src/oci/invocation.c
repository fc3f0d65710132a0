#include "oci/invocation.h"

#include "base/exec.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "oci/document.h"

Invocation invocation_parse(char **argv)
{
	static const char *const valued[] = { "--root",		  "--log",  "--log-format",
					      "--log-level",	  "--criu", "--rootless",
					      "--cgroup-manager", NULL };
	Invocation call = { argv + 1, argv + 1 };

	while (*call.verb && **call.verb == '-')
		call.verb += g_strv_contains(valued, *call.verb) && call.verb[1] ? 2 : 1;
	for (char **word = call.verb; *word && word[1]; word++)
		call.id = word[1];
	return call;
}

static const char *match(char **word, const char *name)
{
	const char *rest = name && g_str_has_prefix(*word, name) ? *word + strlen(name) : "-";

	return *rest == '=' ? rest + 1 : *rest ? NULL : word[1];
}

const char *invocation_option(const Invocation *call, const char *name, const char *letter)
{
	for (char **word = call->words; *word; word++) {
		const char *value = match(word, name) ?: match(word, letter);

		if (value)
			return value;
	}
	return NULL;
}

char *invocation_usual_runtime(void)
{
	return exec_find("runc", USUAL_PATH) ?: exec_find("crun", USUAL_PATH);
}

/* It may have been started before runc was installed, or by NVIDIA's runtime. */
static bool is_crun_s(const Invocation *call)
{
	g_autofree char *usual =
		g_build_filename(g_getenv("XDG_RUNTIME_DIR") ?: "/run", "crun", NULL);
	const char *root = invocation_option(call, "--root", NULL) ?: usual;

	for (char **word = call->verb; *word; word++) {
		g_autofree char *status = g_build_filename(root, *word, "status", NULL);

		if (g_file_test(status, G_FILE_TEST_IS_REGULAR))
			return true;
	}
	return false;
}

/* The program, then our words up to `end`, which may be NULL. */
static GStrvBuilder *begin_command(const Invocation *call, char **runtime, char **end)
{
	g_autofree char *program = runtime	     ? exec_find(*runtime, USUAL_PATH)
				   : is_crun_s(call) ? exec_find("crun", USUAL_PATH)
						     : invocation_usual_runtime();
	GStrvBuilder *command = g_strv_builder_new();

	g_strv_builder_add(command, program ?: runtime ? *runtime : "runc");
	for (char **word = runtime ? runtime + 1 : NULL; word && *word; word++)
		g_strv_builder_add(command, *word);
	for (char **word = call->words; *word && word != end; word++)
		g_strv_builder_add(command, *word);
	return command;
}

json_t *invocation_state(const Invocation *call)
{
	g_autoptr(GStrvBuilder) builder = begin_command(call, NULL, call->verb);
	g_autofree char *output = NULL;

	g_strv_builder_add(builder, "state");
	g_strv_builder_add(builder, call->id);
	g_auto(GStrv) command = g_strv_builder_end(builder);

	return g_spawn_sync(NULL, command, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output,
			    NULL, NULL, NULL)
		       ? document_parse(output, NULL)
		       : NULL;
}

bool invocation_pass_on(const Invocation *call, char **runtime, GError **error)
{
	g_autoptr(GStrvBuilder) builder = begin_command(call, runtime, NULL);
	g_auto(GStrv) command = g_strv_builder_end(builder);

	execvp(*command, command);
	return fail_errno(error, "cannot run the %s runtime, %s", runtime ? "nvidia" : "real",
			  *command);
}

void invocation_complain(const Invocation *call, const char *text)
{
	const char *path = invocation_option(call, "--log", NULL);
	autofd int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
	g_autofree char *printable = text_printable(text);
	g_autoptr(json_t) entry = json_pack("{s:s, s:o, s:o}", "level", "error", "msg",
					    json_sprintf("gpuward: %s", printable), "time",
					    json_text_take(moment_format(g_get_real_time())));
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, entry);
	fd_write_all(log, line->str, line->len);
	say("%s", text);
}
