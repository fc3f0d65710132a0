#include "host/discovery/findings.h"

#include "base/array.h"

bool findings_are_complete(const json_t *findings)
{
	return json_get_flag(findings, "complete");
}

/* If the driver's library crashed, what procfs told is enough to lease a card. */
static void note_unread(Gpu *gpu, FinderState state)
{
	if (state == FINDER_BUSY || (state == FINDER_DIED && gpu->nodes->len > 0))
		return;
	gpu_set_fault(gpu, "its driver does not answer; if that lasts, see 'dmesg' and reboot");
	gpu->silent = true;
}

/* Virtual functions can all report their card's id. Two GPUs must never pass for one. */
static void make_ids_unique(Inventory *inventory)
{
	g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) twins = g_ptr_array_new();

	array_foreach(Gpu, gpu, inventory->gpus) {
		Gpu *owner = g_hash_table_lookup(owners, gpu->id);

		if (owner) {
			g_ptr_array_add(twins, owner);
			g_ptr_array_add(twins, gpu);
		}
		g_hash_table_insert(owners, g_strdup(gpu->id), gpu);
	}
	array_foreach(Gpu, gpu, twins) {
		g_autofree char *place = gpu->pci ? gpu_address_id(gpu->pci) : g_strdup(gpu->id);
		const bool has_place_alone = gpu->pci && g_strcmp0(gpu->pci, gpu->part_of) != 0;

		g_free(gpu->id);
		gpu->id = has_place_alone ? g_steal_pointer(&place)
					  : g_strdup_printf("%s-%u", place, gpu->index);
	}
}

Inventory *findings_to_inventory(json_t *findings, FinderState state)
{
	static const char *const troubles[] = {
		[FINDER_BUSY] = "the GPUs are still being read, so some facts are missing",
		[FINDER_STUCK] = "a GPU driver is not answering, so some facts are missing",
		[FINDER_DIED] = "a GPU driver's library crashed, so some facts are missing",
	};
	Inventory *inventory = inventory_new();
	const char *key;
	json_t *value;

	json_object_foreach(json_object_get(findings, "cards"), key, value) {
		json_each(packed, json_object_get(value, "gpus")) {
			Gpu *gpu = gpu_unpack(packed);

			if (json_get_flag(value, "pending"))
				note_unread(gpu, state);
			inventory_add(inventory, gpu);
		}
	}
	make_ids_unique(inventory);
	json_each(major, json_object_get(findings, "majors"))
		g_array_append_vals(inventory->majors, &(unsigned){ json_integer_value(major) }, 1);
	json_object_foreach(json_object_get(findings, "displays"), key, value)
		g_ptr_array_add(inventory->displays, node_new(key, json_integer_value(value)));
	inventory->listed = inventory->majors->len > 0;
	json_object_foreach(json_object_get(findings, "warnings"), key, value)
		g_ptr_array_add(inventory->warnings, g_strdup(key));
	if (!findings_are_complete(findings))
		g_ptr_array_add(inventory->warnings, g_strdup(troubles[state]));
	return inventory;
}
