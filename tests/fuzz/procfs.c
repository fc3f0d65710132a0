/* The files of /proc: a process's, the fdinfo of a DRM node, and those of NVIDIA's driver. */
#include <unistd.h>

#include "base/array.h"
#include "base/id_map.h"
#include "fuzz.h"
#include "host/discovery/nvidia.h"
#include "host/process.h"
#include "host/uses.h"

/* A process chooses its own name, and must not pass for another by that. */
static void check_as_name(const char *name)
{
	g_autofree char *stat = g_strdup_printf(
		"7 (%s) S 1 7 7 0 -1 4194304 80 0 0 0 0 0 0 0 20 0 1 0 4242 5804032 200\n", name);

	seam_set_files(stat, strlen(stat));
	g_autoptr(Process) process = process_open(getpid(), NULL);

	g_assert_cmpint(process->id.started, ==, 4242);
}

static void check_process(const char *text, size_t size)
{
	g_autoptr(Process) process = process_open(getpid(), NULL);
	g_autofree char *cgroup = process_cgroup(process);
	g_autofree char *lease = process_getenv(process, "GPUWARD_LEASE");
	g_autofree char *name = process_name(process);

	g_ptr_array_unref(process_children(process));
	g_assert_true(!name || strstr(text, name));
	g_assert_true(!cgroup || (!strchr(cgroup, '\n') && strstr(text, cgroup)));
	g_assert_true(!lease || memmem(text, size + 1, lease, strlen(lease) + 1));
	g_assert_true(process_uid(process) == (uid_t)-1 || strstr(text, "Uid:"));
	g_assert_true(!process_shares_our_pids(process) || strstr(text, "NSpid:"));
	g_assert_true(!process_is_scheduled(process, "a110c") || !strstr(text, "/user.slice/"));
}

static void check_uid_map(const char *text)
{
	g_autoptr(json_t) mappings = id_map_parse(text);
	const gint64 outside = id_map_outward(mappings, 1000);

	g_assert_true(outside == 1000 || id_map_has(mappings, outside));
}

static void check_fdinfo(const char *text)
{
	gint64 client = 0;
	const gint64 bytes = uses_read_fdinfo(text, &client);

	g_assert_true(bytes == UNKNOWN || (bytes >= 0 && client >= 0));
	g_assert_cmpint(uses_read_work(text), >=, UNKNOWN);
}

/* A card has a node or else a fault, and passes unchanged to the daemon. */
static void check_nvidia(void)
{
	const Host host = { "/nowhere", -1 };
	const Device device = { .path = "sys/devices/card", .address = "0000:01:00.0" };
	g_autoptr(Gpu) gpu = gpu_new(device.address);
	Scan scan;

	scan_init(&scan, &host, -1, 0);
	nvidia_backend.read(&(Card){ &scan, &device, &nvidia_backend, gpu });
	g_free(scan.majors);
	g_assert_true(gpu->nodes->len > 0 || gpu->fault);
	g_autoptr(json_t) packed = gpu_pack(gpu);
	g_autoptr(Gpu) unpacked = gpu_unpack(packed);
	g_autoptr(json_t) again = gpu_pack(unpacked);

	g_assert_true(json_equal(packed, again));
}

void fuzz_procfs(const char *text, size_t size)
{
	check_as_name(text);
	seam_set_files(text, size);
	check_process(text, size);
	check_uid_map(text);
	check_fdinfo(text);
	check_nvidia();
}
