/* The stand-in MPS's v3 commands, as NVIDIA's manual has them, for one server. */
#include "base/array.h"
#include "base/text.h"
#include "mps_daemon.h"

static const char *option(char **words, const char *prefix)
{
	for (; *words; words++)
		if (g_str_has_prefix(*words, prefix))
			return *words + strlen(prefix);
	return NULL;
}

static void obey_server(Daemon *daemon, char **words, GString *reply)
{
	const char *devices = option(words, "--allowed-devices=");

	if (text_same(*words, "create") && !daemon->server) {
		g_free(daemon->server_name);
		daemon->server_name = g_strdup(words[1]);
		if (devices) {
			g_strfreev(daemon->devices);
			daemon->devices = g_strsplit(devices, ",", -1);
		}
		daemon_start_server(daemon, text_to_number(option(words, "--uid=") ?: "0"));
	} else if (!daemon->server) {
		g_string_append(reply, text_same(*words, "list") ? "" : "Server not found\n");
	} else if (text_same(*words, "list")) {
		g_string_append_printf(reply, "%s,%u,%d,Ready\n", daemon->server_name,
				       daemon->server_uid, daemon->server);
	} else if (text_same(*words, "get")) {
		g_string_append(reply, daemon->fault ? "Fault\n" : "Ready\n");
	} else if (text_same(*words, "delete")) {
		daemon_stop_server(daemon);
		while (daemon->namespaces->len > 0)
			daemon_drop_namespace(daemon, daemon->namespaces->pdata[0]);
	}
}

static void add_namespace(Daemon *daemon, const char *name)
{
	g_autofree char *directory =
		g_build_filename(mps_pipe_directory(), daemon->server_name, name, NULL);
	const Namespace space = { g_strdup(name), mps_listen(directory), { 100, json_object() } };

	g_ptr_array_add(daemon->namespaces, g_memdup2(&space, sizeof(space)));
}

static void set_limits(const Daemon *daemon, Namespace *space, char **words, GString *reply)
{
	const char *percent = option(words, "--active-thread-percentage="),
		   *memory = option(words, "--pinned-memory-limit=");

	array_foreach(const Peer, peer, daemon->peers) {
		if (peer->space == space && peer->state == CONNECTED) {
			g_string_append(reply, "It has clients\n");
			return;
		}
	}
	if (percent)
		space->limits.percent = text_to_number(percent);
	if (memory)
		json_object_set_new(space->limits.memory, "", json_known(mps_parse_size(memory)));
}

static void obey_namespace(Daemon *daemon, char **words, GString *reply)
{
	const bool lists = text_same(*words, "list");
	Namespace *named = NULL;

	array_foreach(Namespace, space, daemon->namespaces) {
		if (lists)
			g_string_append_printf(reply, "%s,%s,Ready\n", space->name,
					       daemon->server_name);
		named = g_str_equal(space->name, words[1]) ? space : named;
	}
	g_autofree char *size =
		named ? daemon_format_size(json_get_number(named->limits.memory, "")) : NULL;

	if (lists)
		g_string_append_printf(reply, "default,%s,Ready\n", daemon->server_name);
	else if (text_same(*words, "create") && !named)
		add_namespace(daemon, words[1]);
	else if (!named)
		g_string_append(reply, "Namespace not found\n");
	else if (text_same(*words, "delete"))
		daemon_drop_namespace(daemon, named);
	else if (text_same(*words, "set"))
		set_limits(daemon, named, words, reply);
	else if (option(words, "pinned-memory-limit"))
		g_string_append_printf(reply, "%s\n", size ?: "-");
	else
		g_string_append_printf(reply, "%d.00\n", (int)named->limits.percent);
}

void mps_v3_obey(Daemon *daemon, const Peer *peer, char **words, GString *reply)
{
	g_autoptr(GPtrArray) clients = daemon_clients(daemon);
	const bool whole = g_strv_length(words) >= 3;

	if (peer->who.uid != 0 && peer->who.uid != geteuid())
		g_string_append(reply, "Insufficient privileges\n");
	else if (text_same(*words, "--quit"))
		daemon->quitting = true;
	else if (whole && text_same(*words, "server"))
		obey_server(daemon, words + 1, reply);
	else if (whole && text_same(*words, "namespace") && daemon->server)
		obey_namespace(daemon, words + 1, reply);
	else if (whole && text_same(*words, "client") && g_str_equal(words[1], "list"))
		array_foreach(const Peer, client, clients)
			g_string_append_printf(reply, "%d,%s\n", client->who.pid,
					       daemon->server_name);
	else if (whole && text_same(*words, "client") && g_str_equal(words[1], "terminate"))
		daemon_terminate(daemon, text_to_number(words[2]));
	else
		g_string_append(reply, "Unknown command\n");
}
