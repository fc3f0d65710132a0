#include "nomad/plugin.h"

#include "base/array.h"
#include "base/text.h"
#include "base/watch.h"
#include "nomad/clerk.h"
#include "nomad/devices.h"
#include "nomad/message.h"
#include "plugin.pb-c.h"
#include "version.h"
#include "wire/client.h"

#define FIRST_PATIENCE (3 * SECOND) /* an agent registers no node until it has a fingerprint */
#define LAST_WORDS (100 * MILLISECOND)
#define RETRY (1 * SECOND)

enum { DEVICE_PLUGIN = 3 };

typedef struct {
	GMainLoop *loop;
	bool as_nvidia;
	Config *config;
	Clerk *clerk;
	bool started, reading;
	gint64 interval;		 /* of the statistics; set before they are read */
	GPtrArray *fingerprints, *stats; /* GrpcCall */
	json_t *offers, *fingerprint;
	json_t *known; /* the last reading of each kind and GPU */
	char *outage;
	Watch first, quit;
} Plugin;

/* What a thread has found. */
typedef struct {
	Plugin *plugin;
	json_t *offers, *readings, *reserved;
	GrpcCall *call;
	json_t *ids;
	GError *error;
} News;

static void news_free(void *data)
{
	News *news = data;

	json_decref(news->offers);
	json_decref(news->readings);
	json_decref(news->reserved);
	json_decref(news->ids);
	g_clear_pointer(&news->call, grpc_call_unref);
	g_clear_error(&news->error);
	g_free(news);
}

static News *news_new(Plugin *plugin)
{
	return g_memdup2(&(News){ plugin }, sizeof(News));
}

/* Takes the news. */
static void post(GSourceFunc receive, News *news)
{
	g_idle_add_full(G_PRIORITY_DEFAULT, receive, news, news_free);
}

/* Takes the JSON. */
static void reply(GrpcCall *call, const ProtobufCMessageDescriptor *type, json_t *json)
{
	g_autoptr(json_t) taken = json;

	grpc_send(call, type ? message_pack(type, taken) : g_bytes_new(NULL, 0));
	grpc_finish(call, GRPC_OK, NULL);
}

static void broadcast(GPtrArray *calls, const ProtobufCMessageDescriptor *type, const json_t *json)
{
	g_autoptr(GBytes) message = message_pack(type, json);

	for (unsigned i = calls->len; i-- > 0;)
		if (grpc_call_is_open(calls->pdata[i]))
			grpc_send(calls->pdata[i], g_bytes_ref(message));
		else
			g_ptr_array_remove_index(calls, i);
}

static void publish(void *data)
{
	Plugin *plugin = data;
	g_autoptr(json_t) last = plugin->fingerprint;

	plugin->fingerprint =
		devices_fingerprint(plugin->config, plugin->offers, plugin->known, plugin->outage);
	if (!json_equal(last, plugin->fingerprint))
		broadcast(plugin->fingerprints, &nomad__fingerprint__descriptor,
			  plugin->fingerprint);
}

static void remember(Plugin *plugin, json_t *readings)
{
	const char *id;
	json_t *values;

	json_object_foreach(readings, id, values)
		if (json_object_update(json_object_get(plugin->known, id), values) != 0 &&
		    json_is_object(values))
			json_object_set_new(plugin->known, id, json_copy(values));
}

static gboolean on_offers(void *data)
{
	News *news = data;
	Plugin *plugin = news->plugin;

	if (news->error && !plugin->outage)
		log_warning("no GPU can be reserved: %s", news->error->message);
	text_set(&plugin->outage, news->error ? news->error->message : NULL);
	if (news->offers) {
		json_decref(plugin->offers);
		plugin->offers = g_steal_pointer(&news->offers);
	}
	remember(plugin, news->readings);
	publish(plugin);
	return G_SOURCE_REMOVE;
}

static json_t *get_readings(void)
{
	g_autoptr(json_t) message = protocol_message("readings");
	g_autoptr(json_t) result = client_ask_if_running(message);

	return json_incref(json_object_get(result, "readings"));
}

/* Some attributes are readings, so the first offers come with those. */
static void *watch_offers(void *data)
{
	Plugin *plugin = data;

	for (char *seen = NULL;;) {
		News *news = news_new(plugin);

		news->offers = clerk_get_offers(plugin->config, seen, &news->error);
		news->readings = news->offers && !seen ? get_readings() : NULL;
		text_set(&seen, json_get_text(news->offers, "digest"));
		post(on_offers, news);
		if (seen)
			clerk_reconcile(plugin->clerk);
		else
			g_usleep(RETRY);
	}
	return NULL;
}

static gboolean on_readings(void *data)
{
	const News *news = data;
	Plugin *plugin = news->plugin;

	remember(plugin, news->readings);
	if (plugin->fingerprint)
		publish(plugin);
	g_autoptr(json_t) stats =
		devices_stats(plugin->fingerprint, news->readings, g_get_real_time());

	broadcast(plugin->stats, &nomad__stats__descriptor, stats);
	return G_SOURCE_REMOVE;
}

static void *watch_readings(void *data)
{
	Plugin *plugin = data;

	for (;; g_usleep(plugin->interval)) {
		News *news = news_new(plugin);

		news->readings = get_readings();
		post(on_readings, news);
	}
	return NULL;
}

static void start(Plugin *plugin)
{
	if (plugin->started)
		return;
	plugin->started = true;
	watch_time(&plugin->first,
		   plugin->config->enabled ? g_get_monotonic_time() + FIRST_PATIENCE : 0, publish,
		   plugin);
	if (!plugin->config->enabled)
		return;
	plugin->clerk = clerk_start(plugin->config);
	g_thread_unref(g_thread_new("offers", watch_offers, plugin));
}

static void tell_info(Plugin *plugin, GrpcCall *call, const void *request)
{
	reply(call, &nomad__plugin_info__descriptor,
	      json_pack("{s:i, s:[s], s:s, s:s}", "type", DEVICE_PLUGIN, "api_versions", "v0.1.0",
			"version", GPUWARD_VERSION, "name",
			plugin->as_nvidia ? "nvidia-gpu" : "gpuward"));
}

static void tell_schema(Plugin *plugin, GrpcCall *call, const void *request)
{
	reply(call, &nomad__config_schema__descriptor, config_schema());
}

static void configure(Plugin *plugin, GrpcCall *call, const void *request)
{
	const ProtobufCBinaryData *bytes = &((const Nomad__SetConfig *)request)->msgpack;
	g_autoptr(GError) error = NULL;

	if (plugin->started) {
		grpc_finish(call, GRPC_UNKNOWN,
			    "the plugin is running, and keeps its configuration");
		return;
	}
	Config *config = config_read(bytes->data, bytes->len, plugin->as_nvidia, &error);

	if (!config) {
		grpc_finish(call, GRPC_INVALID, error->message);
		return;
	}
	config_free(plugin->config);
	plugin->config = config;
	reply(call, NULL, NULL);
}

static void open_fingerprints(Plugin *plugin, GrpcCall *call, const void *request)
{
	g_ptr_array_add(plugin->fingerprints, grpc_call_ref(call));
	if (plugin->fingerprint)
		grpc_send(call, message_pack(&nomad__fingerprint__descriptor, plugin->fingerprint));
	start(plugin);
}

static void open_stats(Plugin *plugin, GrpcCall *call, const void *request)
{
	const Nomad__Time *interval = ((const Nomad__WatchStats *)request)->interval;

	g_ptr_array_add(plugin->stats, grpc_call_ref(call));
	start(plugin);
	if (plugin->reading || !plugin->config->enabled)
		return;
	plugin->reading = true;
	plugin->interval = CLAMP(interval ? interval->seconds : 0, 1, 3600) * SECOND;
	g_thread_unref(g_thread_new("readings", watch_readings, plugin));
}

static gboolean on_reserved(void *data)
{
	News *news = data;
	g_autofree char *complaint =
		news->error ? g_strconcat("gpuward: ", news->error->message, NULL) : NULL;

	if (complaint)
		grpc_finish(news->call, GRPC_UNKNOWN, complaint);
	else
		reply(news->call, &nomad__reserved__descriptor, g_steal_pointer(&news->reserved));
	return G_SOURCE_REMOVE;
}

static void *make_reservation(void *data)
{
	News *news = data;

	news->reserved = clerk_reserve(news->plugin->clerk, news->ids, &news->error);
	post(on_reserved, news);
	return NULL;
}

static void reserve(Plugin *plugin, GrpcCall *call, const void *data)
{
	const Nomad__Reserve *request = data;

	start(plugin);
	if (!plugin->clerk) {
		grpc_finish(call, GRPC_UNKNOWN, "the plugin is not enabled");
	} else if (request->n_ids == 0) {
		reply(call, &nomad__reserved__descriptor, json_pack("{s:{}}", "reservation"));
	} else {
		News *news = news_new(plugin);

		news->call = grpc_call_ref(call);
		news->ids = json_array();
		for (size_t i = 0; i < request->n_ids; i++)
			json_array_append_new(news->ids, json_text(request->ids[i]));
		g_thread_unref(g_thread_new("reserve", make_reservation, news));
	}
}

static void quit(void *plugin)
{
	g_main_loop_quit(((Plugin *)plugin)->loop);
}

/* The agent hangs up when it has the answer, as a rule. */
static void shut_down(Plugin *plugin, GrpcCall *call, const void *request)
{
	reply(call, NULL, NULL);
	watch_time(&plugin->quit, g_get_monotonic_time() + LAST_WORDS, quit, plugin);
}

#define BASE "/hashicorp.nomad.plugins.base.proto.BasePlugin/"
#define DEVICE "/hashicorp.nomad.plugins.device.DevicePlugin/"

static const struct method {
	const char *path;
	void (*perform)(Plugin *plugin, GrpcCall *call, const void *request);
	const ProtobufCMessageDescriptor *takes; /* or NULL */
} methods[] = {
	{ BASE "PluginInfo", tell_info },
	{ BASE "ConfigSchema", tell_schema },
	{ BASE "SetConfig", configure, &nomad__set_config__descriptor },
	{ DEVICE "Fingerprint", open_fingerprints },
	{ DEVICE "Stats", open_stats, &nomad__watch_stats__descriptor },
	{ DEVICE "Reserve", reserve, &nomad__reserve__descriptor },
	{ "/plugin.GRPCController/Shutdown", shut_down },
};

static const struct method *find_method(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
		if (g_str_equal(methods[i].path, path))
			return &methods[i];
	return NULL;
}

static bool knows(const char *path)
{
	return find_method(path);
}

static void on_call(GrpcCall *call, const char *path, GBytes *bytes, void *plugin)
{
	const struct method *method = find_method(path);
	ProtobufCMessage *request =
		method->takes
			? protobuf_c_message_unpack(method->takes, NULL, g_bytes_get_size(bytes),
						    g_bytes_get_data(bytes, NULL))
			: NULL;

	if (method->takes && !request)
		grpc_finish(call, GRPC_INVALID, "the request cannot be read");
	else
		method->perform(plugin, call, request);
	protobuf_c_message_free_unpacked(request, NULL);
}

/* An agent that was killed leaves us behind, and the next one launches its own. */
static void on_last_hangup(void *data)
{
	Plugin *plugin = data;

	if (plugin->started || watch_due(&plugin->quit) != FOREVER)
		quit(plugin);
}

GrpcEvents plugin_events(GMainLoop *loop, bool as_nvidia)
{
	static Plugin plugin;

	plugin = (Plugin){ loop,
			   as_nvidia,
			   config_read(NULL, 0, as_nvidia, NULL),
			   .fingerprints = array_new(grpc_call_unref),
			   .stats = array_new(grpc_call_unref),
			   .known = json_object() };
	return (GrpcEvents){ knows, on_call, on_last_hangup, &plugin };
}
