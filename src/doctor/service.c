#include "doctor/service.h"

#include "base/array.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/text.h"
#include "host/process.h"

enum { MAX_COMMAND = 1 << 20 };

static Service *describe(const char *pid, const char *name, bool of_root)
{
	g_autofree char *comm = g_build_filename("/proc", pid, "comm", NULL);
	g_autofree char *called = file_read(AT_FDCWD, comm);
	g_autoptr(Process) process =
		text_same(called, name) ? process_open((pid_t)text_to_number(pid), NULL) : NULL;

	if (!process || (process_uid(process) == 0) != of_root || !process_shares_our_pids(process))
		return NULL;
	g_autofree char *cmdline = g_build_filename("/proc", pid, "cmdline", NULL);
	g_autoptr(GString) line = file_load(cmdline, MAX_COMMAND, NULL);
	const Service service = { process->id.pid, array_new(g_free) };

	for (size_t at = 0; line && at < line->len; at += strlen(line->str + at) + 1)
		g_ptr_array_add(service.words, g_strdup(line->str + at));
	return g_memdup2(&service, sizeof(service));
}

Service *service_find(const char *name, const char *verb, bool of_root)
{
	g_autoptr(GPtrArray) pids = dir_list(AT_FDCWD, "/proc");

	array_foreach(const char, pid, pids) {
		g_autoptr(Service) service =
			g_ascii_isdigit(*pid) ? describe(pid, name, of_root) : NULL;
		const unsigned count = service ? service->words->len : 0;

		if (verb ? count > 1 && g_str_equal(service->words->pdata[1], verb) : count > 0)
			return g_steal_pointer(&service);
	}
	return NULL;
}

void service_free(Service *service)
{
	g_ptr_array_unref(service->words);
	g_free(service);
}

GPtrArray *service_values(const Service *service, const char *option)
{
	GPtrArray *values = g_ptr_array_new();

	for (unsigned i = 1; service && i < service->words->len; i++) {
		char *word = service->words->pdata[i], *name = word + strspn(word, "-");
		char *rest = name > word && g_str_has_prefix(name, option) ? name + strlen(option)
									   : NULL;

		if (rest && *rest == '=')
			g_ptr_array_add(values, rest + 1);
		else if (rest && !*rest && i + 1 < service->words->len)
			g_ptr_array_add(values, service->words->pdata[++i]);
	}
	return values;
}

const char *service_value(const Service *service, const char *option)
{
	g_autoptr(GPtrArray) values = service_values(service, option);

	return values->len > 0 ? values->pdata[values->len - 1] : NULL;
}

char *service_path(const Service *service, const char *path)
{
	if (!service || g_path_is_absolute(path))
		return g_strdup(path);
	g_autofree char *link = g_strdup_printf("/proc/%d/cwd", service->pid);
	g_autofree char *directory = g_file_read_link(link, NULL);

	return g_build_filename(directory ?: link, path, NULL);
}

bool service_is_installed(const char *program)
{
	g_autofree char *path = exec_find(program, USUAL_PATH);

	return path;
}
