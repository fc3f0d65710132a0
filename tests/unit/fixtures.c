#include "fixtures.h"

#include "base/array.h"
#include "base/text.h"

static void add_node(Gpu *gpu, const char *prefix, unsigned number)
{
	g_autofree char *path = g_strdup_printf("%s%u", prefix, number);

	g_ptr_array_add(gpu->nodes, node_new(path, number));
}

Inventory *some_gpus(unsigned count)
{
	Inventory *inventory = inventory_new();

	for (unsigned i = 0; i < count; i++) {
		g_autofree char *pci = g_strdup_printf("0000:%02x:00.0", i);
		g_autofree char *id = g_strdup_printf("GPU-%u", i);
		Gpu *gpu = gpu_new(pci);

		text_set(&gpu->id, id);
		text_set(&gpu->name, "Tesla M60");
		text_set(&gpu->vendor, "NVIDIA");
		gpu->memory_bytes = 16384 * MEBIBYTE;
		gpu->reserved_bytes = 384 * MEBIBYTE;
		add_node(gpu, "/dev/nvidia", count - 1 - i);
		add_node(gpu, "/dev/dri/card", count - i);
		add_node(gpu, "/dev/dri/renderD", 127 + count - i);
		inventory_add(inventory, gpu);
	}
	return inventory;
}

Pool *pool_of(unsigned count)
{
	Pool *pool = pool_new();

	pool_set_inventory(pool, some_gpus(count));
	return pool;
}

Policy *policy_of(const char *yaml)
{
	g_autoptr(GError) error = NULL;
	Policy *policy = policy_parse("policy.yaml", yaml, strlen(yaml), "node-1", &error);

	g_assert_no_error(error);
	return policy;
}

Request *request_by(const char *user, unsigned count)
{
	Request *request = request_new();

	request->count = count;
	request->user = person_new(g_str_hash(user) % 60000 + 1, user);
	request->asker = person_new(request->user->uid, user);
	request->token = g_uuid_string_random();
	return request;
}

Lease *lease_on(gint64 id, const char *user, const GPtrArray *gpus)
{
	Lease *lease = lease_new(request_by(user, gpus->len), (Now){ .wall = 100 * SECOND });

	lease->id = id;
	array_foreach(const Gpu, gpu, gpus)
		g_ptr_array_add(lease->gpus, gpu_ref_to(gpu));
	return lease;
}
