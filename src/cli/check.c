/* `check`, and `reload`, which applies what it has checked. */
#include "base/text.h"
#include "cli/command.h"
#include "cli/local.h"
#include "cli/lockout.h"
#include "cli/output.h"
#include "cli/table.h"
#include "wire/client.h"

static const Usage check_usage = {
	.synopsis = "gpuward check [--host NAME] [--json] [FILE]",
	.description =
		"Check a policy: FILE, or else the one that the daemon uses. Errors name the\n"
		"line and column. A label that matches no GPU here is a warning, and so is\n"
		"whatever its fence would lock out.",
	.examples = "  gpuward check new-policy.yaml\n"
		    "  gpuward check --host stockholm-sergel-2 fleet.yaml",
};

static const Usage reload_usage = {
	.synopsis = "gpuward reload [--help]",
	.description =
		"Make the daemon read its policy again. Running leases go on. If the policy has\n"
		"an error, the old one stays in force. Only root may do this.",
	.examples = "  sudo gpuward check && sudo gpuward reload",
};

static Policy *read_for(const PolicyFile *file, const char *hostname, json_t **warnings,
			GError **error)
{
	g_autoptr(Inventory) inventory = NULL;
	g_autoptr(Host) host = hostname ? host_open("/", error) : NULL;
	Policy *policy = host	    ? policy_file_load(file, host, hostname, error)
			 : hostname ? NULL
				    : local_read(file, &inventory, error);

	if (policy)
		*warnings = inventory ? policy_warnings(policy, inventory)
				      : json_texts(policy->warnings);
	if (policy && inventory)
		lockout_warn(policy, inventory, *warnings);
	return policy;
}

static void print_verdict(const PolicyFile *file, const Policy *policy)
{
	const unsigned labels = policy->labels->len,
		       tenants = policy->tenants ? policy->tenants->len : 0;

	if (!g_file_test(file->path, G_FILE_TEST_EXISTS))
		table_print_note("There is no %s, so every user may lease every GPU.", file->path);
	else
		table_print_note("%s is valid: %u label%s and %u tenant%s%s%s.", file->path, labels,
				 plural(labels), tenants, plural(tenants),
				 policy->site ? " at the site " : "", policy->site ?: "");
}

static bool check(char **argv, GError **error)
{
	const char *hostname = NULL, *json = NULL;
	const Option options[] = {
		{ "host", 0, "NAME", "As that host would read it, leaving GPUs aside", &hostname },
		JSON_OPTION(&json),
		{ 0 },
	};
	char **operands = options_parse(&check_usage, options, argv, error);

	if (!operands || (*operands && !options_expect_end(operands + 1, error)))
		return false;
	g_autoptr(PolicyFile) file = local_policy_file(*operands);
	g_autoptr(json_t) warnings = NULL;
	g_autoptr(Policy) policy = read_for(file, hostname, &warnings, error);
	g_autoptr(json_t) result = json_pack("{s:o, s:b, s:o, s:o, s:o}", "policy-file",
					     json_text(file->path), "valid", policy != NULL,
					     "error", json_text(policy ? NULL : (*error)->message),
					     "site", json_text(policy ? policy->site : NULL),
					     "warnings", json_incref(warnings) ?: json_array());

	output_as_warnings(warnings);
	if (json)
		output_json(result);
	else if (policy)
		print_verdict(file, policy);
	return policy;
}

static bool reload(char **argv, GError **error)
{
	char **operands = options_parse(&reload_usage, (const Option[]){ { 0 } }, argv, error);
	g_autoptr(json_t) message = protocol_message("reload");

	if (!operands || !options_expect_end(operands, error))
		return false;
	g_autoptr(json_t) result = client_call(&(Call){ .message = message }, error);

	output_as_warnings(json_object_get(result, "warnings"));
	if (result)
		table_print_note("Reloaded %s.", json_get_text(result, "policy-file"));
	return result;
}

const Command check_command = { "check", "Check a policy file", check };
const Command reload_command = { "reload", "Apply the policy file", reload };
