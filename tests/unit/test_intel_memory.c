/* ioctl() here stands in for the drivers: i915 by the kernel's own header, xe by byte offsets. */
#include <i915_drm.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "fixtures.h"
#include "host/discovery/intel_memory.h"

#define GIB (1LL << 30)
#define XE_DEVICE_QUERY 0xc0286440UL

/* The descriptor says which card this is: how many tiles with memory it has. */
enum { BROKEN = -1, INTEGRATED, ONE_TILE, TWO_TILES };

static int answer_as_i915(int tiles, const struct drm_i915_query *query)
{
	struct drm_i915_query_item *item = (void *)(uintptr_t)query->items_ptr;
	struct drm_i915_query_memory_regions *answer = (void *)(uintptr_t)item->data_ptr;
	const bool sizing = item->length == 0;

	g_assert_cmpuint(query->num_items, ==, 1);
	g_assert_cmpuint(item->query_id, ==, DRM_I915_QUERY_MEMORY_REGIONS);
	item->length = (int)(sizeof(*answer) + (1 + tiles) * sizeof(*answer->regions));
	for (int i = 0; !sizing && i <= tiles; i++) {
		answer->num_regions++;
		answer->regions[i].region.memory_class =
			i == 0 ? I915_MEMORY_CLASS_SYSTEM : I915_MEMORY_CLASS_DEVICE;
		answer->regions[i].probed_size = i == 0 ? 64 * GIB : 6 * GIB;
	}
	return 0;
}

static int answer_as_xe(int tiles, char *query)
{
	enum { HEADER = 8, REGION = 88 };
	guint32 *size = (void *)(query + 12);
	char *answer = *(char **)(query + 16);

	g_assert_cmpuint(*(guint32 *)(query + 8), ==, 1);
	for (size_t i = 0; *size && i <= (size_t)tiles; i++) {
		*(guint32 *)answer += 1;
		*(guint16 *)(answer + HEADER + i * REGION) = i > 0;
		*(guint64 *)(answer + HEADER + i * REGION + 8) = i == 0 ? 64 * GIB : 6 * GIB;
	}
	*size = HEADER + (1 + tiles) * REGION;
	return 0;
}

int ioctl(int fd, unsigned long command, ...)
{
	va_list arguments;

	va_start(arguments, command);
	void *query = va_arg(arguments, void *);

	va_end(arguments);
	if (fd != BROKEN && command == DRM_IOCTL_I915_QUERY)
		return answer_as_i915(fd, query);
	return fd != BROKEN && command == XE_DEVICE_QUERY ? answer_as_xe(fd, query) : -1;
}

static const struct card {
	const char *name;
	int fd;
	gint64 bytes;
} cards[] = {
	{ "broken", BROKEN, UNKNOWN },
	{ "integrated", INTEGRATED, UNKNOWN },
	{ "discrete", ONE_TILE, 6 * GIB },
	{ "two-tiles", TWO_TILES, 12 * GIB },
};

static void test_card(gconstpointer data)
{
	const struct card *row = data;

	g_assert_cmpint(intel_memory_i915(row->fd), ==, row->bytes);
	g_assert_cmpint(intel_memory_xe(row->fd), ==, row->bytes);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/intel-memory", cards, test_card)
	return g_test_run();
}
