#include "top/top.h"

#include <unistd.h>

#include "base/text.h"
#include "wire/protocol.h"

void top_init(Top *top)
{
	*top = (Top){
		.scene = scene_new(),
		.panels = { { &gpus_sheet },
			    { &leases_sheet },
			    { &queue_sheet },
			    { &troubles_sheet } },
		.filter = g_string_new(NULL),
	};
	top_fill(top);
}

void top_clear(Top *top)
{
	for (int i = 0; i < PANELS; i++)
		panel_clear(&top->panels[i]);
	panel_clear(&top->page);
	feed_clear(&top->feed);
	scene_clear(&top->scene);
	g_string_free(top->filter, TRUE);
	g_free(top->question);
	g_free(top->doomed);
	g_free(top->notice);
}

static const Row *selection(const Top *top)
{
	return panel_selection(&top->panels[top->focus]);
}

static void fill_page(Top *top)
{
	const Row *row = selection(top);

	top->scene.subject = row ? row->subject : NULL;
	if (top->page.sheet)
		panel_fill(&top->page, &top->scene, "");
}

void top_open_page(Top *top, const Sheet *sheet)
{
	panel_clear(&top->page);
	top->page = (Panel){ sheet };
	fill_page(top);
}

void top_turn_focus(Top *top, int step)
{
	do
		top->focus = (top->focus + PANELS + step) % PANELS;
	while (!panel_is_wanted(&top->panels[top->focus]));
}

void top_fill(Top *top)
{
	const Row *row = selection(top);
	g_autofree char *key = row ? g_strdup(row->key) : NULL;

	for (int i = 0; i < PANELS; i++)
		panel_fill(&top->panels[i], &top->scene, top->filter->str);
	row = selection(top);
	if (top->page.sheet == &details_sheet && !(row && text_same(row->key, key)))
		top_open_page(top, NULL);
	if (!panel_is_wanted(&top->panels[top->focus]))
		top_turn_focus(top, -1);
	fill_page(top);
}

static G_GNUC_PRINTF(2, 3) void notify(Top *top, const char *format, ...)
{
	g_free(top->notice);
	top->notice = FORMAT_ARGUMENTS(format);
}

/* The daemon decides. This spares the user a question that would lead nowhere. */
static bool may_release(const json_t *lease)
{
	return geteuid() == 0 || json_get_number(lease, "uid") == geteuid() ||
	       text_same(json_get_text(lease, "launcher"), g_get_user_name());
}

void top_propose_release(Top *top)
{
	const Row *row = selection(top);
	const json_t *lease = row ? row->lease : NULL;
	const char *id = json_get_text(lease, "id"), *user = json_get_text(lease, "user");

	if (top->release) {
		notify(top, "Lease %s is still being released.", top->doomed);
	} else if (!lease) {
		notify(top, "Select a lease first: Tab goes to the next table.");
	} else if (!may_release(lease)) {
		notify(top, "Lease %s belongs to %s; only they and root can release it.", id, user);
	} else {
		text_set(&top->doomed, id);
		top->question =
			g_strdup_printf("Release lease %s of %s, and end its processes?", id, user);
	}
}

/* The id is the one that the question named, wherever the selection has gone since. */
void top_decide_release(Top *top, bool yes)
{
	g_clear_pointer(&top->question, g_free);
	if (!yes)
		return;
	json_t *message = protocol_message("release");

	json_object_set_new(message, "lease", json_text(top->doomed));
	top->release = errand_start(feed_call, message);
	notify(top, "Releasing lease %s…", top->doomed);
}

void top_finish_release(Top *top)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) result = errand_finish(&top->release, &error);

	if (result)
		notify(top, "Lease %s is released.", top->doomed);
	else if (error_is(error, ERROR_ENDED))
		notify(top, "Lease %s has ended.", top->doomed);
	else
		notify(top, "Not released: %s", error->message);
}
