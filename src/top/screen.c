#include "top/screen.h"

#include <curses.h>

#include "base/array.h"
#include "base/text.h"
#include "top/grid.h"
#include "top/plot.h"

enum { LEAST_COLUMNS = 30, LEAST_LINES = 8, LEAST_CHART = 4, MOST_CHART = 9, MOST_MESSAGE = 3 };

/* The lines that are still empty. */
typedef struct {
	int top, bottom;
	bool faded;
} Area;

static Pen pen_at(const Area *area)
{
	return (Pen){ area->top, 0, COLS, area->faded };
}

/* Leaves out an item that has no room, or is 0. */
static void draw_count(Pen *pen, Style style, size_t count, const char *what, const char *ending)
{
	g_autofree char *number = g_strdup_printf("  %zu ", count);

	if (count == 0 ||
	    pen->x + strlen(number) + strlen(what) + strlen(ending) > (size_t)pen->end)
		return;
	pen_text(pen, style, number);
	pen_print(pen, style == STRONG ? PLAIN : style, "%s%s", what, ending);
}

static void draw_counts(Pen *pen, const json_t *status)
{
	static const Style styles[GPU_STATES] = { BAD, CAUTION, STRONG, STRONG, GOOD };
	const size_t strays = json_array_size(json_object_get(status, "strays"));
	size_t counts[GPU_STATES] = { 0 };

	json_each(gpu, json_object_get(status, "gpus"))
		counts[scene_gpu_state(gpu)]++;
	for (int state = GPU_STATES; state-- > 0;)
		draw_count(pen, styles[state], counts[state], scene_state_name(state), "");
	draw_count(pen, STRONG, json_array_size(json_object_get(status, "waiting")), "waiting", "");
	draw_count(pen, CAUTION, strays, "stray", plural(strays));
}

static void draw_summary(const json_t *status, Area *area)
{
	const json_t *fence = json_object_get(status, "fence");
	const bool up = json_get_flag(fence, "up");
	const char *fencing = up				? "fence up "
			      : json_get_flag(fence, "enabled") ? "fence down "
								: "";
	Pen pen = pen_at(area);

	pen_text(&pen, BADGE, " gpuward ");
	pen.end = pen.x + COLS / 5;
	pen_print(&pen, STRONG, " %s", g_get_host_name());
	pen.end = COLS;
	draw_counts(&pen, status);
	if (pen.x + canvas_measure(fencing) < COLS) {
		pen.x = COLS - canvas_measure(fencing);
		pen_text(&pen, up ? GOOD : BAD, fencing);
	}
	area->top++;
}

/* At the bottom, on as many lines as it needs. */
static void draw_message(Area *area, Style style, const char *text)
{
	g_autofree char *printable = text_printable(text);
	g_autoptr(GPtrArray) lines =
		canvas_wrap(printable, COLS - 2, LINES < 2 * LEAST_LINES ? 2 : MOST_MESSAGE);
	int y = area->bottom -= (int)lines->len;

	array_foreach(const char, line, lines) {
		Pen pen = { y++, 0, COLS };

		pen_print(&pen, style, " %s", line);
		pen_repeat(&pen, style, " ", pen.end - pen.x);
	}
}

static void draw_keys(Pen *pen, const char *const *keys)
{
	for (; *keys && pen->x + canvas_measure(keys[0]) + canvas_measure(keys[1]) + 2 <= pen->end;
	     keys += 2) {
		pen_print(pen, TITLE, " %s", keys[0]);
		pen_print(pen, FAINT, " %s", keys[1]);
		pen->x++;
	}
}

static void draw_footer(const Top *top, Area *area)
{
	static const char *const usual[] = { "q",     "quit",	 "?", "help",	 "Tab", "table",
					     "Enter", "details", "/", "filter",	 "s",	"sort",
					     "z",     "zoom",	 "x", "release", NULL };
	static const char *const on_page[] = { "q", "quit", "Esc", "back", NULL };
	static const char *const on_filter[] = { "Enter", "keep", "Esc", "drop", NULL };
	g_autofree char *question = g_strconcat(top->question ?: "", " [y/N]", NULL);

	if (top->question || top->notice) {
		draw_message(area, top->question ? ALARM : CAUTION,
			     top->question ? question : top->notice);
		return;
	}
	Pen pen = { --area->bottom, 0, COLS };

	if (!top->page.sheet && (top->typing || top->filter->len > 0)) {
		pen_print(&pen, BADGE, " Filter: %s%s ", top->filter->str, top->typing ? "_" : "");
		draw_keys(&pen, on_filter + (top->typing ? 0 : 2));
	}
	if (!top->typing)
		draw_keys(&pen, top->page.sheet ? on_page : usual);
}

static void draw_alone(Panel *panel, const Area *area, bool focused)
{
	grid_lay_out(panel, COLS, 0);
	grid_draw(panel, pen_at(area), area->bottom - area->top, focused);
}

static void draw_charts(const Top *top, Area *area, int height, const char *gpu_id)
{
	const json_t *gpu = scene_gpu(&top->scene, gpu_id);
	g_autofree char *subject =
		gpu ? g_strdup_printf("GPU %d", (int)json_get_number(gpu, "index"))
		    : g_strdup("all GPUs");

	plot_pair(pen_at(area), height, history_of(top->scene.history, gpu_id), subject);
	area->top += height;
}

static void draw_page(Top *top, Area *area)
{
	const Row *row = panel_selection(&top->panels[top->focus]);
	const int chart = MIN((area->bottom - area->top) / 3, MOST_CHART);

	if (top->page.sheet == &details_sheet && row->gpu_id && chart >= LEAST_CHART)
		draw_charts(top, area, chart, row->gpu_id);
	draw_alone(&top->page, area, false);
}

/*
 * Each panel gets a line in turn, and the one with the focus two, until it has all that it wants.
 * Returns the lines left over, which is negative if not even a row of each would fit.
 */
static int share_lines(Top *top, int lines, int heights[PANELS])
{
	int wanted[PANELS] = { 0 };

	for (int i = 0; i < PANELS; i++) {
		if (panel_is_wanted(&top->panels[i])) {
			wanted[i] = grid_lay_out(&top->panels[i], COLS, LINES);
			lines -= heights[i] = grid_least_height(&top->panels[i]);
		}
	}
	for (int before = 0; lines > 0 && lines != before;) {
		before = lines;
		for (int i = 0; i < PANELS; i++) {
			const int more =
				MIN(MIN(1 + (i == top->focus), wanted[i] - heights[i]), lines);

			heights[i] += more;
			lines -= more;
		}
	}
	return lines;
}

/* Lines left over go to the charts, and then to gaps. */
static void draw_panels(Top *top, Area *area)
{
	int heights[PANELS] = { 0 }, gaps = 2; /* below the summary and the charts */
	const int spare = share_lines(top, area->bottom - area->top, heights);

	if (top->zoomed || spare < 0) {
		draw_alone(&top->panels[top->focus], area, true);
		return;
	}
	for (int i = 0; i < PANELS; i++)
		gaps += heights[i] > 0;
	const bool charted = spare >= LEAST_CHART;
	const int gap = spare >= gaps + (charted ? LEAST_CHART : 0);

	area->top += gap;
	if (charted) {
		draw_charts(top, area, MIN(spare - gap * gaps, MOST_CHART), NULL);
		area->top += gap;
	}
	for (int i = 0; i < PANELS; i++) {
		if (heights[i] == 0)
			continue;
		grid_draw(&top->panels[i], pen_at(area), heights[i], i == top->focus);
		area->top += heights[i] + gap;
	}
}

static void draw_all(Top *top)
{
	g_autofree char *trouble = feed_trouble(&top->feed);
	Area area = { 0, LINES, .faded = trouble };

	draw_summary(top->scene.status, &area);
	draw_footer(top, &area);
	if (trouble)
		draw_message(&area, ALARM, trouble);
	area.faded = trouble && top->page.sheet != &help_sheet;
	if (top->page.sheet)
		draw_page(top, &area);
	else if (top->scene.status)
		draw_panels(top, &area);
	else
		pen_text(&(Pen){ area.top + 1, 1, COLS }, FAINT, "Asking the daemon…");
}

void screen_draw(Top *top)
{
	erase();
	if (COLS < LEAST_COLUMNS || LINES < LEAST_LINES)
		pen_print(&(Pen){ 0, 0, COLS }, PLAIN, "Needs %dx%d", LEAST_COLUMNS, LEAST_LINES);
	else
		draw_all(top);
	refresh();
}
