/* What engines and NVIDIA's toolkit write: a container's config.json, and a CDI spec. */
#include "fuzz.h"
#include "oci/bundle.h"
#include "oci/cdi.h"
#include "oci/document.h"
#include "oci/env.h"
#include "oci/toolkit.h"

static const char EDITS[] =
	"{\"env\": [\"GPUWARD_LEASE=7\"],"
	" \"deviceNodes\": [{\"path\": \"/dev/nvidia0\", \"hostPath\": \"/dev/nvidia0\","
	"                   \"major\": 195, \"minor\": 0, \"fileMode\": 438}],"
	" \"mounts\": [{\"hostPath\": \"/run/shm\", \"containerPath\": \"/dev/shm\"}],"
	" \"hooks\": [{\"hookName\": \"createRuntime\", \"path\": \"/bin/true\"}]}";

static void check_round_trip(const json_t *document)
{
	g_autofree char *text = document_format(document);
	g_autoptr(json_t) again = document_parse(text, NULL);

	g_assert_true(json_equal(document, again));
}

static unsigned count_mounts(const Bundle *bundle, const char *destination)
{
	unsigned count = 0;

	json_each(mount, json_object_get(bundle->config, "mounts"))
		count += g_strcmp0(json_get_text(mount, "destination"), destination) == 0;
	return count;
}

/* Whatever it had, the container ends up with what it was given, and without its ticket. */
static void check_edited(Bundle *bundle)
{
	g_autoptr(json_t) edits = json_loads(EDITS, 0, NULL);
	g_autoptr(json_t) unset = json_pack("[s]", "CUDA_VISIBLE_DEVICES");
	g_auto(Voucher) voucher = { 0 };

	bundle_take_vouchers(bundle, &voucher);
	bundle_apply(bundle, edits, unset);
	json_t *env = json_object_get(json_object_get(bundle->config, "process"), "env");

	g_assert_cmpuint(bundle_take_vouchers(bundle, &voucher), ==, 0);
	g_assert_cmpstr(env_find(env, "GPUWARD_LEASE"), ==, "GPUWARD_LEASE=7");
	g_assert_null(env_find(env, "CUDA_VISIBLE_DEVICES"));
	g_assert_cmpuint(count_mounts(bundle, "/dev/shm"), >, 0);
	g_assert_true(bundle_borrows_nodes(bundle) ? count_mounts(bundle, "/dev/nvidia0") > 0
						   : bundle_has_nodes(bundle, edits));
	check_round_trip(bundle->config);
}

void fuzz_oci(const char *text, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) plain = json_loads(text, 0, NULL);
	g_autoptr(json_t) config = document_parse(text, &error);
	Bundle bundle = { "/run/bundle", config };

	g_assert_true(!plain || json_equal(plain, config));
	if (!check_outcome(config, &error))
		return;
	check_round_trip(config);
	if (size % 2)
		seam_set_files("0 1000 1\n1 100000 65536\n", 0);
	g_free(bundle_find_home(&bundle, "c0ffee"));
	bundle_process_uid(&bundle, json_object_get(config, "process"));
	if (json_is_object(config))
		check_edited(&bundle);
}

/* Nothing in the toolkit's spec gives a container a node, or a mount that would stop its start. */
void fuzz_cdi(const char *text, size_t size)
{
	g_autoptr(json_t) warnings = json_array();

	seam_set_files(text, size);
	g_autoptr(json_t) edits = toolkit_edits("550.163.01", warnings);
	g_autoptr(json_t) config = json_pack("{s:[]}", "mounts");

	seam_set_files(NULL, 0);
	g_assert_true(edits || json_array_size(warnings) > 0);
	if (!edits)
		return;
	g_autoptr(json_t) spec = cdi_lease_spec("7", edits);

	check_round_trip(spec);
	bundle_apply(&(Bundle){ "/run/bundle", config }, edits, NULL);
	g_assert_null(json_object_get(config, "linux"));
	json_each(mount, json_object_get(config, "mounts"))
		g_assert_true(g_file_test(json_get_text(mount, "source"), G_FILE_TEST_EXISTS));
}
