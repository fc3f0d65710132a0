#include "base/array.h"
#include "base/text.h"
#include "core/topology.h"
#include "fixtures.h"

static const struct pair {
	const char *name, *left, *right; /* their locations */
	gint64 left_numa, right_numa;
	LinkKind kind;
} pairs[] = {
	{ "one-switch", "pci0000:00/a/b/c/", "pci0000:00/a/b/d/", 0, 0, LINK_PCIE_SWITCH },
	{ "two-ports", "pci0000:00/a/", "pci0000:00/ab/", 0, 0, LINK_HOST_BRIDGE },
	{ "two-bridges", "pci0000:00/a/", "pci0000:01/a/", 0, 0, LINK_NUMA },
	{ "two-nodes", "pci0000:00/a/", "pci0000:80/a/", 0, 1, LINK_SYSTEM },
	{ "flat-bus-of-a-virtual-machine", "pci0000:00/", "pci0000:00/", 0, 1, LINK_SYSTEM },
	{ "nothing-known", NULL, NULL, UNKNOWN, UNKNOWN, LINK_SYSTEM },
};

static void test_pair(gconstpointer data)
{
	const struct pair *row = data;
	g_autoptr(Inventory) inventory = some_gpus(2);
	Gpu *left = inventory->gpus->pdata[0], *right = inventory->gpus->pdata[1];

	text_set(&left->location, row->left);
	text_set(&right->location, row->right);
	left->numa = row->left_numa;
	right->numa = row->right_numa;
	g_assert_cmpint(topology_link(left, right).kind, ==, row->kind);
	g_assert_cmpint(topology_link(right, left).kind, ==, row->kind);
}

static void connect_at_random(const GPtrArray *gpus, GRand *random)
{
	array_foreach(Gpu, a, gpus) {
		array_foreach(Gpu, b, gpus) {
			for (int n = a->index < b->index ? g_rand_int_range(random, 1, 5) : 0;
			     n > 0; n--) {
				g_ptr_array_add(a->peers, g_strdup(b->pci));
				g_ptr_array_add(b->peers, g_strdup(a->pci));
			}
		}
	}
}

/* The fewest NVLinks between two of the set, and then how many there are in all. */
static unsigned quality(const GPtrArray *gpus, unsigned set)
{
	unsigned fewest = 100, total = 0;

	array_foreach(const Gpu, a, gpus) {
		array_foreach(const Gpu, b, gpus) {
			if (a->index < b->index && set >> a->index & set >> b->index & 1) {
				fewest = MIN(fewest, topology_link(a, b).strength);
				total += topology_link(a, b).strength;
			}
		}
	}
	return fewest * 1000 + total;
}

static unsigned choose(const GPtrArray *gpus, unsigned count)
{
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();
	unsigned set = 0;

	g_ptr_array_extend(chosen, (GPtrArray *)gpus, NULL, NULL);
	topology_choose(chosen, count);
	array_foreach(const Gpu, gpu, chosen) {
		g_assert_cmpuint(1U << gpu->index, >, set);
		set |= 1U << gpu->index;
	}
	return set;
}

static void test_no_other_set_is_better(void)
{
	enum { GPUS = 9, HOSTS = 30 };
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int host = 0; host < HOSTS; host++) {
		g_autoptr(Inventory) inventory = some_gpus(GPUS);
		const int count = g_rand_int_range(random, 2, GPUS);

		connect_at_random(inventory->gpus, random);
		const unsigned chosen = choose(inventory->gpus, count);

		g_assert_cmpint(__builtin_popcount(chosen), ==, count);
		for (unsigned set = 0; set < 1U << GPUS; set++)
			if (__builtin_popcount(set) == count)
				g_assert_cmpuint(quality(inventory->gpus, set), <=,
						 quality(inventory->gpus, chosen));
	}
}

/* Too many sets to try them all: the last eight alone are one hive. */
static void test_a_large_host(void)
{
	g_autoptr(Inventory) inventory = some_gpus(200);

	for (unsigned i = 192; i < 200; i++)
		text_set(&((Gpu *)inventory->gpus->pdata[i])->fabric, "hive");
	topology_choose(inventory->gpus, 8);
	array_foreach(const Gpu, gpu, inventory->gpus)
		g_assert_cmpstr(gpu->fabric, ==, "hive");
}

static void test_one_vendor_goes_before_any_link(void)
{
	g_autoptr(Inventory) inventory = some_gpus(3);
	Gpu **gpus = (Gpu **)inventory->gpus->pdata;

	text_set(&gpus[1]->vendor, VENDOR_AMD);
	text_set(&gpus[0]->location, "pci0000:00/a/b/");
	text_set(&gpus[1]->location, "pci0000:00/a/b/");
	g_assert_cmphex(choose(inventory->gpus, 2), ==, 0x5);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	ADD_ROWS("/link", pairs, test_pair)
	g_test_add_func("/choose/best", test_no_other_set_is_better);
	g_test_add_func("/choose/large", test_a_large_host);
	g_test_add_func("/choose/vendor", test_one_vendor_goes_before_any_link);
	return g_test_run();
}
