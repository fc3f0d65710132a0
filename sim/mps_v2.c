/* The stand-in MPS's usual commands, with the manners of driver 580. */
#include "base/array.h"
#include "base/text.h"
#include "mps_daemon.h"

/* A percentage that it does not like is answered with the old one. */
static void put_percent(Limits *limits, const char *text, GString *reply)
{
	const gint64 percent = text_to_number(text);

	if (percent >= 1 && percent <= 100)
		limits->percent = percent;
	g_string_append_printf(reply, "%d.0\n", (int)limits->percent);
}

/* It takes any word for a GPU, and a size that it cannot read as none. */
static void put_memory(Limits *limits, char **words, bool sets, GString *reply)
{
	g_autofree char *size =
		*words ? daemon_format_size(json_get_number(limits->memory, *words)) : NULL;

	if (!sets && size)
		g_string_append_printf(reply, "%s\n", size);
	if (sets && *words && words[1])
		json_object_set_new(limits->memory, *words, json_known(mps_parse_size(words[1])));
}

static bool obey_setting(Limits *limits, const char *name, char **words, bool sets, GString *reply)
{
	if (g_str_equal(name, "active_thread_percentage"))
		put_percent(limits, sets ? *words : NULL, reply);
	else if (g_str_equal(name, "device_pinned_mem_limit"))
		put_memory(limits, words, sets, reply);
	else
		return false;
	return true;
}

/* For the commands that name a server first. */
static void obey_for_server(Daemon *daemon, char **words, GString *reply)
{
	g_autoptr(GPtrArray) clients = daemon_clients(daemon);

	if (!daemon->server || text_to_number(words[1]) != daemon->server)
		g_string_append_printf(reply, "Server %s not found\n", words[1]);
	else if (g_str_equal(*words, "get_server_status"))
		g_string_append(reply, daemon->fault && clients->len > 0 ? "FAULT\n" : "ACTIVE\n");
	else if (g_str_equal(*words, "get_client_list"))
		array_foreach(const Peer, client, clients)
			g_string_append_printf(reply, "%d\n", client->who.pid);
	else if (g_str_equal(*words, "terminate_client"))
		g_string_append_printf(reply, "%d\n",
				       daemon_terminate(daemon, text_to_number(words[2])));
	else if (strlen(*words) < 4 ||
		 !obey_setting(&daemon->limits, *words + 4, words + 2, **words == 's', reply))
		g_string_append_printf(reply, "Unknown command \"%s\"\n", *words);
}

void mps_v2_obey(Daemon *daemon, const Peer *peer, char **words, GString *reply)
{
	const bool reads = g_str_has_prefix(*words, "get_");

	if (!reads && peer->who.uid != 0 && peer->who.uid != geteuid()) {
		g_string_append_printf(reply, "Insufficient privileges for UID %u.\n",
				       peer->who.uid);
	} else if (g_str_equal(*words, "quit")) {
		daemon->quitting = true;
	} else if (g_str_equal(*words, "get_server_list")) {
		if (daemon->server)
			g_string_append_printf(reply, "%d\n", daemon->server);
	} else if (g_str_equal(*words, "start_server") && g_strv_length(words) == 3) {
		daemon_start_server(daemon, text_to_number(words[2]));
	} else if ((reads || g_str_has_prefix(*words, "set_")) &&
		   g_str_has_prefix(*words + 4, "default_") &&
		   obey_setting(&daemon->defaults, *words + strlen("get_default_"), words + 1,
				!reads, reply)) {
		return;
	} else if (words[1]) {
		obey_for_server(daemon, words, reply);
	} else {
		g_string_append_printf(reply, "Unknown command \"%s\"\n", *words);
	}
}
