#include "complete/offer.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/local.h"
#include "core/listing.h"
#include "core/rights.h"
#include "host/people.h"
#include "wire/client.h"

void offer(const Word *word, const char *text, const char *description)
{
	if (!text || !g_str_has_prefix(text, word->typed))
		return;
	g_autofree char *printable = text_printable(text);
	g_autofree char *said = text_printable(description ?: "");

	if (g_str_equal(text, printable))
		printf("%s%s\t%s\n", word->lead, text, said);
}

/* A list from the daemon's answer, or NULL if none is running. */
static json_t *ask(const char *operation, const char *key)
{
	g_autoptr(json_t) message = protocol_message(operation);
	g_autoptr(json_t) result = local_may_ask_daemon() ? client_ask_if_running(message) : NULL;

	return json_incref(json_object_get(result, key));
}

static Policy *read_policy(void)
{
	g_autoptr(PolicyFile) file = local_policy_file(NULL);
	g_autoptr(Host) host = host_open(NULL, NULL);

	return host ? policy_file_load(file, host, NULL, NULL) : NULL;
}

static Person *identify(void)
{
	g_autoptr(People) people = people_new();
	Person *person = people_by_uid(people, geteuid(), true);

	people_add_process_groups(people, person, -1);
	return person;
}

static void offer_labels(const Word *word)
{
	g_autoptr(json_t) known = ask("labels", "gpu-labels");
	g_autoptr(Policy) policy = known ? NULL : read_policy();

	json_each(label, known)
		offer(word, json_get_text(label, "name"), NULL);
	if (!policy)
		return;
	g_autoptr(Person) person = identify();
	g_autoptr(GPtrArray) labels = rights_all_labels(policy, person);

	array_foreach(const Label, label, labels)
		offer(word, label->name, NULL);
}

static void offer_tenants(const Word *word)
{
	g_autoptr(Policy) policy = read_policy();

	if (policy && policy->tenants)
		array_foreach(const Tenant, tenant, policy->tenants)
			offer(word, tenant->name, NULL);
}

static json_t *read_gpus(void)
{
	g_autoptr(PolicyFile) file = policy_file_new(NULL);
	g_autoptr(Inventory) inventory = NULL;
	g_autoptr(Policy) policy = local_read(file, &inventory, NULL);
	g_autoptr(Person) person = identify();
	g_autoptr(json_t) listing =
		policy ? listing_make(policy, inventory, person, NULL, false, NULL) : NULL;

	return json_incref(json_object_get(listing, "gpus"));
}

/* Ids are long, so they come only once one has been begun. */
static void offer_gpus(const Word *word)
{
	g_autoptr(json_t) gpus = ask("list", "gpus") ?: read_gpus();

	json_each(gpu, gpus) {
		g_autofree char *index = g_strdup_printf("%d", (int)json_get_number(gpu, "index"));

		offer(word, index, json_get_text(gpu, "name"));
		if (*word->typed)
			offer(word, json_get_text(gpu, "id"), json_get_text(gpu, "name"));
	}
}

static bool is_ours(const json_t *thing)
{
	const char *launcher = json_get_text(thing, "launcher");
	const struct passwd *account = launcher ? getpwuid(geteuid()) : NULL;

	return geteuid() == 0 || json_get_number(thing, "uid") == geteuid() ||
	       (account && g_str_equal(launcher, account->pw_name));
}

static void offer_leases(const Word *word)
{
	g_autoptr(json_t) leases = ask("status", "leases");

	json_each(lease, leases) {
		const char *command = json_get_text(json_object_get(lease, "request"), "command");
		g_autofree char *whose =
			g_strjoin(": ", json_get_text(lease, "user") ?: "", command, NULL);

		if (is_ours(lease))
			offer(word, json_get_text(lease, "id"), whose);
	}
}

static void offer_strays(const Word *word)
{
	g_autoptr(json_t) strays = ask("status", "strays");

	json_each(stray, strays) {
		g_autofree char *pid = g_strdup_printf("%d", (int)json_get_number(stray, "pid"));

		if (is_ours(stray))
			offer(word, pid, json_get_text(stray, "command"));
	}
}

static void offer_tickets(const Word *word)
{
	g_autoptr(json_t) tickets = ask("tickets", "tickets");

	json_each(ticket, tickets)
		offer(word, json_get_text(ticket, "id"), json_get_text(ticket, "user"));
}

static void offer_users(const Word *word)
{
	for (const struct passwd *account; (account = getpwent());)
		offer(word, account->pw_name, NULL);
}

static void offer_groups(const Word *word)
{
	for (const struct group *group; (group = getgrent());)
		offer(word, group->gr_name, NULL);
}

static void offer_files(const Word *word)
{
	puts("files");
}

static void offer_directories(const Word *word)
{
	puts("directories");
}

static void offer_hosts(const Word *word)
{
	g_autofree char *directory = path_beside_program("sim");
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, directory);

	if (strpbrk(word->typed, "./")) {
		offer_files(word);
		return;
	}
	array_foreach(char, name, names) {
		if (!g_str_has_suffix(name, ".json"))
			continue;
		*strrchr(name, '.') = '\0';
		offer(word, name, NULL);
	}
}

/* The first row counts whose glob matches "--OPTION ARGUMENT", or an operand's " ARGUMENT". */
static const struct source {
	const char *glob;
	void (*offer)(const Word *word);
	const char *choices;
} sources[] = {
	{ "--label *", offer_labels },
	{ "--tenant *", offer_tenants },
	{ "*user NAME", offer_users },
	{ "*group NAME", offer_groups },
	{ "--revoke ID", offer_tickets },
	{ "* ID", offer_leases },
	{ "* PID", offer_strays },
	{ "* GPU", offer_gpus },
	{ " HOST", offer_hosts },
	{ "* FILE", offer_files },
	{ "* PATH", offer_files },
	{ "*.yaml", offer_files },
	{ "* DIR", offer_directories },
	{ "--engine *", .choices = "podman|docker" },
	{ "--by *", .choices = "user|tenant|label|gpu|day" },
	{ "* DATE", .choices = "today|yesterday|this week|last week|this month|last month" },
};

/* Capitals stand for something else, as in "N|all". */
static void offer_choices(const Word *word, const char *list)
{
	g_auto(GStrv) choices = g_strsplit(list, "|", -1);

	for (char **choice = choices; *choice; choice++)
		if (g_ascii_islower(**choice))
			offer(word, *choice, NULL);
}

void offer_values(const Word *word, const char *option, const char *argument)
{
	g_autofree char *use = g_strconcat(option ? "--" : "", option ?: "", " ", argument, NULL);

	for (const struct source *row = sources; row < sources + G_N_ELEMENTS(sources); row++) {
		if (!g_pattern_match_simple(row->glob, use))
			continue;
		if (row->offer)
			row->offer(word);
		else
			offer_choices(word, row->choices);
		return;
	}
	offer_choices(word, argument);
}
