#include "cli/engine_line.h"

#include "base/text.h"

/* The options that take no value, in either engine, before `run` or after it. */
static const char *const flags[] = {
	"--debug",
	"--detach",
	"--disable-content-trust",
	"--env-host",
	"--help",
	"--http-proxy",
	"--init",
	"--interactive",
	"--no-healthcheck",
	"--no-hostname",
	"--no-hosts",
	"--noout",
	"--oom-kill-disable",
	"--passwd",
	"--privileged",
	"--publish-all",
	"--quiet",
	"--read-only",
	"--read-only-tmpfs",
	"--remote",
	"--replace",
	"--rm",
	"--rmi",
	"--rootfs",
	"--sig-proxy",
	"--syslog",
	"--tls",
	"--tls-verify",
	"--tlsverify",
	"--transient-store",
	"--tty",
	"--unsetenv-all",
	"--use-api-socket",
	NULL,
};
#define FLAG_LETTERS "DPdiqrt"

bool engine_line_is_program(const char *word)
{
	g_autofree char *name = g_path_get_basename(word);

	return g_str_equal(name, "podman") || g_str_equal(name, "docker");
}

/* Returns the word after this option and its value. */
static char **read_option(char **word, EngineLine *line, GError **error)
{
	const bool is_long = g_str_has_prefix(*word, "--");
	const char *letter = is_long ? "" : *word + 1 + strspn(*word + 1, FLAG_LETTERS);
	const char *joined = is_long		    ? strchr(*word, '=')
			     : *letter && letter[1] ? letter + 1
						    : NULL;
	const bool valued = is_long ? !g_strv_contains(flags, *word) : *letter && *letter != '=';
	const char *value = joined ? joined + (*joined == '=') : word[1];
	g_autofree char *name = g_strndup(*word, strcspn(*word, "="));

	if (g_str_equal(name, "--gpus")) {
		fail(error, ERROR_INVALID,
		     "the engine's --gpus takes no lease; leave it out, and ask before the '--', as with -n 2");
		return NULL;
	}
	if (g_str_equal(name, "--remote") || g_str_equal(name, "--connection") ||
	    g_str_equal(name, "--url")) {
		fail(error, ERROR_INVALID,
		     "with %s the container would not run here; run gpuward on the engine's own host",
		     name);
		return NULL;
	}
	if (g_str_equal(name, "--runtime") && value) {
		line->runtime_option = word;
		line->runtime = value;
	}
	if (g_str_equal(name, "--user") || *letter == 'u')
		line->user = value;
	return word + (valued && !joined && word[1] ? 2 : 1);
}

static char **read_options(char **word, EngineLine *line, GError **error)
{
	while (word && *word && **word == '-' && !g_str_equal(*word, "--"))
		word = read_option(word, line, error);
	return word && text_same(*word, "--") ? word + 1 : word;
}

bool engine_line_parse(char **command, EngineLine *line, GError **error)
{
	*line = (EngineLine){ command };
	while (*line->program && !engine_line_is_program(*line->program))
		line->program++;
	if (!*line->program)
		return fail(error, ERROR_INVALID,
			    "after the '--' comes 'podman run ...' or 'docker run ...'");
	if (!(line->verb = read_options(line->program + 1, line, error)))
		return false;
	char **run = line->verb + text_same(*line->verb, "container");

	if (!text_same(*run, "run"))
		return fail(
			error, ERROR_INVALID,
			"only an engine's 'run' takes a lease; a container that has had one starts again without gpuward, and for anything else there is 'gpuward ticket'");
	line->options = run + 1;
	line->image = read_options(line->options, line, error);
	return line->image && (*line->image || fail(error, ERROR_INVALID, "name the image to run"));
}

bool engine_line_names_runtime(const EngineLine *line, char **word)
{
	return line->runtime_option && (word == line->runtime_option || *word == line->runtime);
}
