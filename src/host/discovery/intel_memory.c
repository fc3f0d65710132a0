/* The layouts are the kernel's ABI. Not every distribution that we build on has their headers. */
#include "host/discovery/intel_memory.h"

#include <stdint.h>
#include <sys/ioctl.h>

#include "base/units.h"

enum { DRIVER_COMMANDS = 0x40, I915_QUERY = 0x39, XE_QUERY = 0x00 };
enum { I915_MEMORY_REGIONS = 4, XE_MEMORY_REGIONS = 1, CLASS_DEVICE = 1 };

/* Both drivers describe a region alike, as far as we read. */
typedef struct {
	uint16_t class, instance;
	uint32_t unused;
	uint64_t size;
	uint64_t rest[9];
} Region;

typedef struct {
	uint64_t id;
	int32_t size;
	uint32_t flags;
	uint64_t data;
} I915Item;

typedef struct {
	uint32_t count, flags;
	uint64_t items;
} I915Query;

typedef struct {
	uint64_t extensions;
	uint32_t id, size;
	uint64_t data, reserved[2];
} XeQuery;

/* An answer is a header that starts with a count, and then that many regions. */
static gint64 add_up(const char *answer, size_t size, size_t header)
{
	const Region *regions = (const void *)(answer + header);
	const size_t count = MIN(*(const uint32_t *)answer, (size - header) / sizeof(Region));
	gint64 total = 0;

	for (size_t i = 0; i < count; i++)
		if (regions[i].class == CLASS_DEVICE && regions[i].size <= G_MAXINT64 / count)
			total += (gint64)regions[i].size;
	return total ?: UNKNOWN;
}

/* Each driver is asked twice: for the size of its answer, and for the answer. */

gint64 intel_memory_i915(int fd)
{
	enum { HEADER = 16 };
	const unsigned long command = _IOWR('d', DRIVER_COMMANDS + I915_QUERY, I915Query);
	I915Item item = { .id = I915_MEMORY_REGIONS };
	I915Query query = { .count = 1, .items = (uintptr_t)&item };

	if (ioctl(fd, command, &query) < 0 || item.size < HEADER)
		return UNKNOWN;
	const int32_t size = item.size;
	g_autofree char *answer = g_malloc0(size);

	item.data = (uintptr_t)answer;
	return ioctl(fd, command, &query) < 0 || item.size < 0 ? UNKNOWN
							       : add_up(answer, size, HEADER);
}

gint64 intel_memory_xe(int fd)
{
	enum { HEADER = 8 };
	const unsigned long command = _IOWR('d', DRIVER_COMMANDS + XE_QUERY, XeQuery);
	XeQuery query = { .id = XE_MEMORY_REGIONS };

	if (ioctl(fd, command, &query) < 0 || query.size < HEADER)
		return UNKNOWN;
	const uint32_t size = query.size;
	g_autofree char *answer = g_malloc0(size);

	query.data = (uintptr_t)answer;
	return ioctl(fd, command, &query) < 0 ? UNKNOWN : add_up(answer, size, HEADER);
}
