#include "base/array.h"
#include "base/text.h"
#include "base/yaml.h"
#include "core/rights.h"
#include "fixtures.h"

static const struct refusal {
	const char *name, *yaml, *message;
} refusals[] = {
	{ "misspelt-key", "tenants:\n  - {name: ml, user: [ada]}\n",
	  "2:16: unknown key 'user'; did you mean 'users'?" },
	{ "underscore", "gpu_labels: []\n",
	  "1:1: unknown key 'gpu_labels'; did you mean 'gpu-labels'?" },
	{ "repeated-tenant", "tenants:\n  - name: ml\n  - name: ml\n",
	  "3:11: tenant 'ml' is already defined on line 2" },
	{ "repeated-key", "version: 1\nversion: 1\n",
	  "2:1: the key 'version' is repeated; it is already on line 1" },
	{ "later-version", "version: 2\n", "1:10: 'version' must be 1, not '2'" },
	{ "tab", "tenants:\n\t- name: ml\n",
	  "2:1: a tab is used as indentation; YAML takes only spaces" },
	{ "typographic", "observers: [\xe2\x80\x9cops\xe2\x80\x9d]\n",
	  "1:13: this starts with a typographic quote; type a plain one" },
	{ "non-breaking", "tenants:\n\xc2\xa0\xc2\xa0- name: ml\n",
	  "2:1: this starts with a non-breaking or other unusual space; type a plain one" },
	{ "non-breaking-above",
	  "version:\xc2\xa0"
	  "1\nobservers: ops\n",
	  "2:10: mapping values are not allowed in this context; the line above has a non-breaking or other unusual space" },
	{ "odd-comment-above", "# Ada\xe2\x80\x99s\nobservers: a: b\n",
	  "2:13: mapping values are not allowed in this context" },
	{ "markdown", "```yaml\nversion: 1\n```\n",
	  "1:1: this line is Markdown's, not YAML; remove it" },
	{ "latin-1", "observers: [j\xf6rg]\n",
	  "1:13: this is not UTF-8 text; save the file as UTF-8" },
	{ "unbracketed-list", "observers: ada, bo\n",
	  "1:12: 'ada, bo' has a comma in it; a list is written [a, b]" },
	{ "unclosed-in-pattern", "ignored-gpus:\n  - vendor == 'NVIDIA, memory >= \"4 GiB\"\n",
	  "2:15: this quote is never closed" },
	{ "in-quoted-pattern", "ignored-gpus: ['numa == 0, nmae == x']\n",
	  "1:28: unknown field 'nmae'; did you mean 'name'?" },
	{ "circular", "gpu-labels: {label: a, gpu-patterns: labels == a}\n",
	  "1:38: 'labels' and 'delegated-to' come from the policy, which cannot match on them" },
	{ "ambiguous-comma", "ignored-gpus: [numa == 0, index > 1]\n",
	  "1:27: between [ ], a comma could end a pattern or go on with it; put quotes around each whole pattern" },
	{ "folded-pattern", "ignored-gpus: >-\n  numa == 0,\n  nmae == x\n",
	  "1:15: at character 12 of this pattern: unknown field 'nmae'; did you mean 'name'?" },
	{ "over-indented", "observers:\n- ada\n  - bo\n",
	  "2:3: 'ada - bo' is one name that spans lines; each item of a list starts with '- ', at the same depth" },
	{ "bare-star", "observers: [*]\n",
	  "1:13: a value that starts with * needs quotes, as in \"*\"" },
	{ "not-the-tab", "{\n\t\"version\": \"\\q\"\n}\n",
	  "2:14: found unknown escape character while parsing a quoted scalar" },
	{ "empty-label", "gpu-labels:\n  - label: a\n",
	  "2:5: the label 'a' needs either 'all: true' or 'gpu-patterns'" },
	{ "nameless", "tenants:\n  - users: ada\n", "2:5: the key 'name' is missing" },
	{ "no-such-profile",
	  "resource-profiles: [{name: small}]\ntenants: {name: ml, resource-profile: smal}\n",
	  "2:39: no profile is named 'smal'; did you mean 'small'?" },
	{ "no-such-label", "resource-profiles: {name: p, gpu-labels: big}\n",
	  "1:42: no label is named 'big'" },
	{ "no-such-site", "tenants: {name: ml, assigned-sites: oslo}\n",
	  "1:37: no site is named 'oslo'" },
	{ "fault-on-another-site", "sites: {name: s, gpu-labels: {label: a}}\n",
	  "1:30: the label 'a' needs either 'all: true' or 'gpu-patterns'" },
	{ "bare-time", "resource-profiles: {name: p, max-time: 48}\n",
	  "1:40: '48' is not a duration; write it like 90s, 1h30m or 2d" },
	{ "negative", "resource-profiles: {name: p, max-gpus: -1}\n",
	  "1:40: 'max-gpus' takes a whole number from 0 to 1000000, not '-1'" },
	{ "relative-pipe", "mps: {daemons: {pipe-directory: mps}}\n",
	  "1:33: 'mps' is no absolute path" },
	{ "multi-user-without-root",
	  "mps: {daemons: {pipe-directory: /p, user: ada, multi-user: yes}}\n",
	  "1:43: only root's control daemon can be multi-user" },
	{ "cycle", "tenants: &a [*a]\n", "1:14: '*a' has no complete anchor above it" },
	{ "two-documents", "version: 1\n---\nversion: 1\n",
	  "3:1: a second document starts here; there can be only one" },
	{ "no-map", "- a\n", "1:1: a policy has keys and values, such as 'gpu-labels:'" },
};

static char *complaint_about(const char *bytes, size_t size)
{
	g_autoptr(GError) error = NULL;

	g_assert_null(policy_parse("policy.yaml", bytes, size, "node-1", &error));
	g_assert_true(g_str_has_prefix(error->message, "policy.yaml:"));
	return g_strdup(error->message + strlen("policy.yaml:"));
}

static void test_refusal(gconstpointer data)
{
	const struct refusal *row = data;
	g_autofree char *message = complaint_about(row->yaml, strlen(row->yaml));

	g_assert_cmpstr(message, ==, row->message);
}

static void test_limits(void)
{
	g_autofree char *large = g_strnfill(YAML_MAX_BYTES + 1, '#'),
			*deep = g_strnfill(100000, '[');
	g_autoptr(GString) bomb = g_string_new("a0: &a0 [x, x]\n");

	for (int i = 1; i < 60; i++)
		g_string_append_printf(bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	const char *const cases[][2] = { { large, "4 MiB" },
					 { deep, "deeper" },
					 { bomb->str, "aliases" } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *message = complaint_about(cases[i][0], strlen(cases[i][0]));

		g_assert_nonnull(strstr(message, cases[i][1]));
	}
}

static char *summarise(const Policy *policy)
{
	GString *text = g_string_new(NULL);

	array_foreach(const Tenant, tenant, policy->tenants) {
		text_append_item(text, "; ", "%s %d %d:", tenant->name, (int)tenant->max_gpus,
				 (int)(tenant->max_time / G_TIME_SPAN_HOUR));
		array_foreach(const Label, label, tenant->labels)
			g_string_append_printf(text, " %s/%d", label->name, (int)label->cap);
	}
	return g_string_free(text, FALSE);
}

#define USUAL                                                                           \
	"gpu-labels:\n  - label: all\n    all: true\nresource-profiles:\n  - name: p\n" \
	"    gpu-labels: [{name: all}]\n    max-gpus: 2\ntenants:\n  - name: ml\n    resource-profile: p\n"

static const struct saving {
	const char *name, *yaml, *encoding;
} savings[] = {
	{ "plain", USUAL },
	{ "byte-order-mark", "\xef\xbb\xbf" USUAL },
	{ "utf-16-le", "\xef\xbb\xbf" USUAL, "UTF-16LE" },
	{ "utf-16-be", "\xef\xbb\xbf" USUAL, "UTF-16BE" },
	{ "utf-16-unmarked", USUAL, "UTF-16LE" },
	{ "document-marks", "%YAML 1.1\n---\n" USUAL "...\n---\n" },
	{ "comments", "# \xe6\x97\xa5 \xe2\x80\x9c \xf0\x9f\x98\x80 latin \xf6\n" USUAL },
	{ "short-forms",
	  "gpu-labels: {label: 'all', all: yes}\r\ntenants: {name: \"ml\", resource-profile: p}\r\n"
	  "resource-profiles: {name: p, gpu-labels: all, max-gpus: '2'}\r\nobservers:\r\n" },
	{ "merges",
	  "gpu-labels: [{label: &l all, all: On}]\nresource-profiles:\n- &a {name: a, max-gpus: 2}\n"
	  "- &b {name: b, max-gpus: 9, gpu-labels: [*l]}\n- {<<: [*a, *b], name: p}\n"
	  "tenants: [{name: ml, resource-profile: p}]\n" },
	{ "json",
	  "{\n\t\"gpu-labels\":[{\"label\":\"all\",\"all\":true}],\n\t\"resource-profiles\":[{\"name\":\"p\","
	  "\"gpu-labels\":[\"all\"],\"max-gpus\":2,\"max-time\":null}],\n\t\"tenants\":[{\"name\":\"ml\",\"resource-profile\":\"p\"}]\n}" },
};

static void test_saving(gconstpointer data)
{
	const struct saving *row = data;
	gsize size = strlen(row->yaml);
	g_autofree char *converted =
		row->encoding ? g_convert(row->yaml, -1, row->encoding, "UTF-8", NULL, &size, NULL)
			      : NULL;
	g_autoptr(GError) error = NULL;
	g_autoptr(Policy) policy =
		policy_parse("policy.yaml", converted ?: row->yaml, size, "node-1", &error);

	g_assert_no_error(error);
	g_autofree char *summary = summarise(policy);

	g_assert_cmpstr(summary, ==, "ml 2 0: all/-1");
}

static const char fleet[] =
	"gpu-labels: [{label: all, all: true}, {label: one, all: true, max-number-gpus: 1}]\n"
	"sites:\n"
	"- {name: north, hosts: 'n-*', gpu-labels: [{label: one, all: true, max-number-gpus: 3},"
	"                                           {label: own, all: true}]}\n"
	"- {name: south, hosts: [s1]}\n"
	"resource-profiles:\n"
	"- {name: base, gpu-labels: [all, own], max-gpus: 2, max-time: 1h}\n"
	"- {name: edge, gpu-labels: [one], max-gpus: }\n"
	"tenants:\n"
	"- {name: a, resource-profile: base, assigned-sites: [{name: north, resource-profile: edge}, south]}\n"
	"- {name: b, resource-profile: base, assigned-sites: north}\n";

static const struct site {
	const char *name, *summary;
} sites[] = {
	{ "N-7", "a -1 1: one/3; b 2 1: all/-1 own/-1" },
	{ "s1.example.org", "a 2 1: all/-1; b 2 1:" },
	{ "elsewhere", "a 2 1:; b 2 1:" },
};

static void test_site(gconstpointer data)
{
	const struct site *row = data;
	g_autoptr(Policy) policy = policy_parse("fleet", fleet, strlen(fleet), row->name, NULL);
	g_autofree char *summary = summarise(policy);

	g_assert_cmpstr(summary, ==, row->summary);
}

static const struct asking {
	const char *name, *asker, *user, *group, *tenant, *label, *outcome;
} askings[] = {
	{ "by-name", "ada", .outcome = "ml" },
	{ "as-everyone", "cy", .outcome = "guests" },
	{ "several", "bo",
	  .outcome = "bo is in several tenants (ml, web); choose one with --tenant" },
	{ "chosen", "bo", .tenant = "web", .outcome = "web" },
	{ "by-label", "bo", .label = "web", .outcome = "web" },
	{ "not-a-member", "ada", .tenant = "web", .outcome = "ada is not in the tenant web" },
	{ "no-launcher", "ada", "bo",
	  .outcome = "only root and the policy's launchers may ask for others" },
	{ "no-launcher-group", "cy", .group = "lab",
	  .outcome = "only root and the policy's launchers may ask for others" },
	{ "launched", "hub", "bo", .outcome = "ml" },
	{ "launched-by-group", "hub", "cy", "lab", .outcome = "ml" },
	{ "vouched-for", "hub", "cy", .tenant = "ml", .outcome = "ml" },
	{ "outside-its-tenants", "hub", "bo", .tenant = "web",
	  .outcome = "you do not launch for the tenant web" },
	{ "for-root", "hub", "root", .tenant = "ml", .outcome = "a launcher may not ask for root" },
	{ "root", "root", .outcome = NULL },
	{ "root-for-another", "root", "ada", .outcome = "ml" },
};

static void test_asking(gconstpointer data)
{
	const struct asking *row = data;
	g_autoptr(Policy) policy = policy_of(
		"gpu-labels: [{label: all, all: true}, {label: web, all: true}]\n"
		"resource-profiles: [{name: p, gpu-labels: all}, {name: w, gpu-labels: web}]\n"
		"launchers: {user: hub, tenants: ml}\n"
		"tenants: [{name: guests, groups: '*', resource-profile: p},\n"
		"  {name: ml, users: [ada, bo], groups: lab, resource-profile: p},\n"
		"  {name: web, users: bo, resource-profile: w}]\n");
	g_autoptr(Request) request = request_by(row->asker, 1),
			   other = request_by(row->user ?: row->asker, 1);
	g_autoptr(GError) error = NULL;

	person_free(request->user);
	request->user = g_steal_pointer(&other->user);
	request->asker->uid *= !g_str_equal(request->asker->name, "root");
	request->user->uid *= !g_str_equal(request->user->name, "root");
	request->as_tenant = g_strdup(row->tenant);
	if (row->label)
		g_ptr_array_add(request->labels, g_strdup(row->label));
	if (row->group) {
		g_ptr_array_add(request->for_groups, g_strdup(row->group));
		g_ptr_array_add(request->user->groups, g_strdup(row->group));
	}
	const bool allowed = rights_assign_tenant(policy, request, &error);

	g_assert_cmpstr(allowed ? request->tenant : error->message, ==, row->outcome);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/refusal", refusals, test_refusal)
	ADD_ROWS("/saving", savings, test_saving)
	ADD_ROWS("/site", sites, test_site)
	ADD_ROWS("/asking", askings, test_asking)
	g_test_add_func("/limits", test_limits);
	return g_test_run();
}
