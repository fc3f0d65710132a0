#include "host/discovery/discovery.h"

#include <errno.h>

#include "base/array.h"
#include "base/file.h"
#include "host/discovery/drm.h"
#include "host/discovery/pci_ids.h"

static const Backend *const backends[] = { &nvidia_backend, &amd_backend, &intel_backend,
					   &drm_backend, NULL };

static void report_card(const Card *card, bool pending)
{
	json_t *gpus = json_array();

	array_foreach(const Gpu, part, card->parts)
		json_array_append_new(gpus, gpu_pack(part));
	if (card->parts->len == 0)
		json_array_append_new(gpus, gpu_pack(card->gpu));
	scan_report(card->scan, json_pack("{s:{s:{s:o, s:b}}}", "cards", card->device->path, "gpus",
					  gpus, "pending", pending));
}

/* "sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0" lies at "pci0000:00/0000:00:01.0/". */
static char *locate(const Device *device)
{
	const char *root = device->address ? strstr(device->path, "/pci") : NULL;

	if (!root || !g_ascii_isxdigit(root[strlen("/pci")]))
		return NULL;
	return g_strndup(root + 1, strrchr(root, '/') - root);
}

static Card *card_new(const Scan *scan, const Device *device, const Backend *backend)
{
	g_autofree char *name = g_path_get_basename(device->path);
	Gpu *gpu = gpu_new(device->address);

	if (!gpu->id)
		gpu->id = g_strconcat("platform-", name, NULL);
	gpu->vendor = g_strdup(backend->vendor);
	gpu->numa = device->numa;
	gpu->location = locate(device);
	gpu->part_of = g_strdup(device->physical);
	gpu->parent = device->physical ? gpu_address_id(device->physical) : NULL;
	return g_memdup2(&(Card){ scan, device, backend, gpu, array_new(gpu_free) }, sizeof(Card));
}

static bool check_driver(Card *card)
{
	const char *const *drivers = card->backend->drivers;
	const char *driver = card->device->driver;

	if (!drivers || (driver && g_strv_contains(drivers, driver)))
		return true;
	g_autofree char *wanted = g_strjoinv(" or ", (char **)drivers);

	card->gpu->unbound = true;

	if (!driver)
		gpu_set_fault(card->gpu, "it has no driver; install and load %s", wanted);
	else if (strstr(driver, "vfio") || g_str_equal(driver, "pci-stub"))
		gpu_set_fault(
			card->gpu,
			"it is bound to %s, for a virtual machine; to use it here, bind it to %s",
			driver, wanted);
	else
		gpu_set_fault(card->gpu,
			      "it is bound to %s; blacklist that driver, load %s, and reboot",
			      driver, wanted);
	return false;
}

static void name_from_pci_ids(const Card *card, Gpu *gpu)
{
	if (!gpu->name)
		gpu->name = pci_ids_model(card->scan, card->device->vendor, card->device->model);
}

static void record_nodes(const Scan *scan, const GPtrArray *nodes)
{
	array_foreach(const Node, node, nodes)
		if (faccessat(scan->host->fd, node->path + 1, F_OK, 0) == 0 || errno == EPERM)
			scan_record(scan, "nodes", node->path + 1, json_true());
}

static void finish(const Card *card, Gpu *gpu)
{
	name_from_pci_ids(card, gpu);
	if (card->scan->flags & DISCOVERY_CAPTURE) {
		record_nodes(card->scan, gpu->nodes);
		record_nodes(card->scan, gpu->shared_nodes);
	}
}

/* A library that crashes takes every thread with it, so the other cards get a moment's start. */
static struct {
	GMutex lock;
	GCond changed;
	unsigned reading; /* cards that have neither been reported nor come to such a library */
} start;

static void leave_start(bool wait)
{
	const gint64 until = g_get_monotonic_time() + G_TIME_SPAN_SECOND;

	g_mutex_lock(&start.lock);
	if (--start.reading == 0)
		g_cond_broadcast(&start.changed);
	while (wait && start.reading > 0 && g_cond_wait_until(&start.changed, &start.lock, until))
		;
	g_mutex_unlock(&start.lock);
}

static void *read_card(void *data)
{
	Card *card = data;
	const bool usable = check_driver(card), waits = usable && card->backend->loads_library;

	if (usable)
		card->backend->read(card);
	if (usable && card->backend->query) {
		report_card(card, true);
		if (waits)
			leave_start(true);
		card->backend->query(card);
	}
	finish(card, card->gpu);
	array_foreach(Gpu, part, card->parts)
		finish(card, part);
	report_card(card, false);
	if (!waits)
		leave_start(false);
	return NULL;
}

/* Other makers' display chips for servers have no render node, and so no back end. */
static bool is_server_display(const Device *device)
{
	enum { RAGE_XL = 0x4752, ES1000 = 0x515e };

	return device->vendor == PCI_AMD && (device->model == RAGE_XL || device->model == ES1000);
}

static const Backend *find_backend(const Scan *scan, const Device *device)
{
	if (is_server_display(device))
		return NULL;
	for (size_t i = 0; backends[i]; i++)
		if (backends[i]->claims(scan, device))
			return backends[i];
	return NULL;
}

static json_t *list_majors(const Scan *scan)
{
	json_t *majors = json_pack("[i]", drm_major(scan));

	for (size_t i = 0; backends[i]; i++)
		if (backends[i]->add_majors)
			backends[i]->add_majors(scan, majors);
	return majors;
}

static bool is_on_a_card(const GPtrArray *cards, const char *path)
{
	array_foreach(const Card, card, cards)
		if (g_str_equal(card->device->path, path))
			return true;
	return false;
}

/*
 * `owners` were listed before the cards, so a card that has come since is not taken for a display.
 */
static json_t *list_displays(const Scan *scan, const GPtrArray *owners, const GPtrArray *cards)
{
	g_autoptr(GPtrArray) nodes = array_new(node_free);
	json_t *displays = json_object();

	array_foreach(const char, path, owners)
		if (!is_on_a_card(cards, path))
			drm_add_nodes(scan, path, nodes);
	array_foreach(const Node, node, nodes)
		json_object_set_new(displays, node->path, json_integer((json_int_t)node->device));
	return displays;
}

/* The process ends with this, so nothing is freed. */
void discovery_run(const Host *host, int fd, DiscoveryOptions options)
{
	GPtrArray *cards = g_ptr_array_new(), *threads = g_ptr_array_new();
	Scan scan;

	scan_init(&scan, host, fd, options.flags);
	scan.extra_drivers = options.extra_drivers;
	const GPtrArray *owners = device_list_owners(&scan, "card"), *devices = device_list(&scan);

	array_foreach(const Device, device, devices) {
		const Backend *backend = find_backend(&scan, device);

		if (backend)
			g_ptr_array_add(cards, card_new(&scan, device, backend));
	}
	array_foreach(const Card, card, cards)
		report_card(card, true);
	scan_report(&scan, json_pack("{s:o, s:o}", "majors", list_majors(&scan), "displays",
				     list_displays(&scan, owners, cards)));
	start.reading = cards->len;

	array_foreach(Card, card, cards) {
		GThread *thread = g_thread_try_new("card", read_card, card, NULL);

		if (thread)
			g_ptr_array_add(threads, thread);
		else
			read_card(card);
	}
	array_foreach(GThread, thread, threads)
		g_thread_join(thread);
	scan_report(&scan, json_pack("{s:b}", "complete", true));
}
