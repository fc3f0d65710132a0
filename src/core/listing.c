#include "core/listing.h"

#include "core/rights.h"

json_t *listing_make(const Policy *policy, const Inventory *inventory, const Person *person,
		     json_t *matches, bool with_topology, GError **error)
{
	g_autoptr(GPtrArray) shown = rights_visible_gpus(policy, person, inventory);

	if (matches && (!json_is_array(matches) || json_array_size(matches) > REQUEST_MAX_ITEMS)) {
		fail(error, ERROR_INVALID, "'match' is a list of at most %d", REQUEST_MAX_ITEMS);
		return NULL;
	}
	json_each(text, matches) {
		g_autoptr(Pattern) pattern = pattern_parse(json_string_value(text) ?: "", error);

		if (!pattern)
			return NULL;
		for (unsigned i = shown->len; i-- > 0;)
			if (!pattern_matches(pattern, shown->pdata[i]))
				g_ptr_array_remove_index(shown, i);
	}
	json_t *listing = inventory_to_json(inventory, shown, with_topology);

	json_object_set_new(
		listing, "filtered",
		json_boolean(!rights_see_all(policy, person) || json_array_size(matches) > 0));
	return listing;
}
