#include "nomad/api.h"

#include <curl/curl.h>

#include "base/file.h"
#include "base/text.h"
#include "nomad/claims.h"

#define USUAL_PLACE "127.0.0.1:4646"
#define TOKEN_CURE \
	"give the plugin a token with agent:read, node:read, and read-job in every namespace"

enum { MAX_BODY = 256 << 20, TIMEOUT_S = 10 };

struct Api {
	const Config *config;
	CURL *curl;
	char *address, *node;
	bool without_acls;
};

typedef struct {
	GString *body;
	gint64 index;
	long status;
} Reply;

Api *api_new(const Config *config)
{
	Api *api = g_new(Api, 1);

	*api = (Api){ config, curl_easy_init(),
		      g_strdup(config->address ?: "http://" USUAL_PLACE) };
	return api;
}

void api_free(Api *api)
{
	curl_easy_cleanup(api->curl);
	g_free(api->address);
	g_free(api->node);
	g_free(api);
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *reply)
{
	GString *body = ((Reply *)reply)->body;

	return g_string_append_len(body, bytes, (gssize)size)->len > MAX_BODY ? 0 : size;
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *reply)
{
	static const char name[] = "X-Nomad-Index:";
	g_autofree char *line = g_strndup(bytes, size);

	if (g_ascii_strncasecmp(line, name, strlen(name)) == 0)
		((Reply *)reply)->index = g_ascii_strtoll(line + strlen(name), NULL, 10);
	return size;
}

/* A file is read each time, so that the token can be renewed. */
static bool make_headers(const Config *config, struct curl_slist **headers, GError **error)
{
	g_autofree char *token = config->token_file ? file_read(AT_FDCWD, config->token_file)
						    : g_strdup(config->token);
	g_autofree char *header = g_strconcat("X-Nomad-Token: ", token, NULL);

	*headers =
		token && *token ? curl_slist_append(NULL, g_strdelimit(header, "\r\n", ' ')) : NULL;
	return token || !config->token_file ||
	       fail_errno(error, "cannot read %s", config->token_file);
}

static bool fetch(const Api *api, const char *path, long timeout, Reply *reply, GError **error)
{
	g_autofree char *url = g_strconcat(
		api->address, g_str_has_suffix(api->address, "/") ? "" : "/", "v1/", path, NULL);
	const Config *config = api->config;
	struct curl_slist *headers = NULL;
	CURL *curl = api->curl;

	if (!make_headers(config, &headers, error))
		return false;
	g_string_truncate(reply->body, 0);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_SSLCERT, config->cert_file);
	curl_easy_setopt(curl, CURLOPT_SSLKEY, config->key_file);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
	if (config->ca_file)
		curl_easy_setopt(curl, CURLOPT_CAINFO, config->ca_file);
	const CURLcode code = curl_easy_perform(curl);

	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
	curl_slist_free_all(headers);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
	return code == CURLE_OK ||
	       fail(error, code == CURLE_COULDNT_CONNECT ? ERROR_BUSY : ERROR_FAILED,
		    "Nomad's API does not answer at %s: %s; see the plugin's nomad block",
		    api->address, curl_easy_strerror(code));
}

static GString *get_text(Api *api, const char *path, long timeout, gint64 *index, GError **error)
{
	g_autoptr(GString) body = g_string_new(NULL);
	Reply reply = { body };
	bool fetched = fetch(api, path, timeout, &reply, error);

	if (fetched && reply.status == 400 && !api->config->address && strstr(body->str, "HTTPS")) {
		text_set(&api->address, "https://" USUAL_PLACE);
		fetched = fetch(api, path, timeout, &reply, error);
	}
	*index = reply.index;
	if (!fetched || reply.status == 200)
		return fetched ? g_steal_pointer(&body) : NULL;
	g_autofree char *said = text_shorten(g_strstrip(body->str), 200);

	if (reply.status == 403)
		fail(error, ERROR_DENIED, "Nomad's API refuses the plugin (%s); " TOKEN_CURE, said);
	else
		fail(error, ERROR_FAILED, "Nomad's API at %s answers %ld: %s", api->address,
		     reply.status, said);
	return NULL;
}

static void fail_as_stranger(const Api *api, GError **error)
{
	fail(error, ERROR_FAILED, "what answers at %s is not Nomad's API", api->address);
}

static json_t *get(Api *api, const char *path, GError **error)
{
	g_autoptr(GString) body = get_text(api, path, TIMEOUT_S, &(gint64){ 0 }, error);
	json_t *json =
		body ? json_loadb(body->str, body->len, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	if (body && !json)
		fail_as_stranger(api, error);
	return json;
}

static bool find_node(Api *api, GError **error)
{
	g_autoptr(json_t) self = get(api, "agent/self", error);
	const char *id =
		json_get_text(json_object_get(json_object_get(self, "stats"), "client"), "node_id");

	api->without_acls = json_is_false(json_object_get(
		json_object_get(json_object_get(self, "config"), "ACL"), "Enabled"));
	api->node = id ? g_uri_escape_string(id, NULL, FALSE) : NULL;
	return id || (self && fail(error, ERROR_FAILED,
				   "the agent at %s is no client; name this one's own address",
				   api->address));
}

GPtrArray *api_claims(Api *api, gint64 *index, int wait, GError **error)
{
	if (!api->node && !find_node(api, error))
		return NULL;
	g_autofree char *path = g_strdup_printf(
		"node/%s/allocations?index=%" G_GINT64_FORMAT "&wait=%ds", api->node, *index, wait);
	g_autoptr(GString) body = get_text(api, path, TIMEOUT_S + wait, index, error);
	GPtrArray *claims = body ? claims_read(body->str, body->len) : NULL;

	if (body && !claims)
		fail_as_stranger(api, error);
	return claims;
}

/* With node:read alone, a token is told that the node has no allocations. */
json_t *api_namespaces(Api *api, GError **error)
{
	g_autoptr(json_t) listed = get(api, "namespaces", error);
	g_autoptr(json_t) names = json_array();

	json_each(space, listed)
		json_array_append(names, json_object_get(space, "Name"));
	if (listed && json_array_size(names) == 0)
		fail(error, ERROR_DENIED, "the plugin's token can see no namespace; " TOKEN_CURE);
	return json_array_size(names) > 0 ? g_steal_pointer(&names) : NULL;
}

bool api_hides_nothing(Api *api)
{
	g_autoptr(json_t) visible = api->without_acls ? api_namespaces(api, NULL) : NULL;

	return visible;
}
