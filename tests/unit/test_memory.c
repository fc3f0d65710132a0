/* What the kernel's files say of GPU memory. A plain directory stands in for a cgroup with dmem. */
#include "base/file.h"
#include "fixtures.h"
#include "host/memory_limit.h"
#include "host/uses.h"

#define CLIENT "pos:\t0\ndrm-driver:\tx\ndrm-client-id:\t42\n"

static const struct fdinfo {
	const char *name, *text;
	gint64 bytes;
} fdinfos[] = {
	{ "old-amdgpu", CLIENT "drm-memory-vram:\t2048 KiB\ndrm-memory-gtt:\t8 KiB", 2 << 20 },
	{ "each-byte-once",
	  CLIENT "drm-total-vram:\t9 MiB\ndrm-resident-vram:\t3 MiB\ndrm-memory-vram:\t3072 KiB",
	  3 << 20 },
	{ "xe-with-two-tiles",
	  CLIENT "drm-resident-vram0:\t1 MiB\ndrm-resident-vram1:\t512\ndrm-total-cycles-rcs:\t77",
	  (1 << 20) + 512 },
	{ "i915", CLIENT "drm-total-system0:\t5 MiB\ndrm-total-local0:\t0", 0 },
	{ "no-memory", CLIENT "drm-engine-gfx:\t5 ns", UNKNOWN },
	{ "no-client", "drm-resident-vram:\t1 MiB", UNKNOWN },
};

static void test_fdinfo(gconstpointer data)
{
	const struct fdinfo *row = data;
	gint64 client = 0;

	g_assert_cmpint(uses_read_fdinfo(row->text, &client), ==, row->bytes);
	g_assert_true(row->bytes == UNKNOWN || client == 42);
}

static const struct dmem {
	const char *name, *before, *after; /* NULL if it cannot be limited */
} dmems[] = {
	{ "amdgpu", "drm/0000:03:00.0/vram max", "drm/0000:03:00.0/vram 1073741824" },
	{ "xe", "drm/0000:03:00.0/vram0 max", "drm/0000:03:00.0/vram0 1073741824" },
	{ "another-card", "drm/0000:04:00.0/vram max" },
	{ "two-tiles", "drm/0000:03:00.0/vram0 max\ndrm/0000:03:00.0/vram1 max" },
};

static void test_dmem(gconstpointer data)
{
	const struct dmem *row = data;
	g_autofree char *cgroup = g_dir_make_tmp("gpuward-test-XXXXXX", NULL);
	g_autofree char *path = g_build_filename(cgroup, "dmem.max", NULL);
	g_autoptr(Gpu) gpu = gpu_new("0000:03:00.0");
	autofd int fd = dir_open(AT_FDCWD, cgroup);

	g_assert_false(memory_limit_is_offered(fd, gpu));
	g_file_set_contents(path, row->before, -1, NULL);
	g_assert_cmpint(memory_limit_is_offered(fd, gpu), ==, row->after != NULL);
	g_assert_cmpint(memory_limit_set(NULL, cgroup, gpu, 1024 * MEBIBYTE + 5), ==,
			row->after != NULL);
	g_autofree char *after = file_read(fd, "dmem.max");

	g_assert_cmpstr(after, ==, row->after ?: row->before);
	g_assert_true(dir_remove(AT_FDCWD, cgroup));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/fdinfo", fdinfos, test_fdinfo)
	ADD_ROWS("/dmem", dmems, test_dmem)
	return g_test_run();
}
