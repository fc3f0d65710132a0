#include "top/plot.h"

#include "base/units.h"

enum { EIGHTHS = 8, AXIS_WIDTH = 6 };

static const char *const blocks[EIGHTHS + 1] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

void plot_bar(Pen pen, Style style, double level)
{
	const int width = pen.end - pen.x;
	const int halves = (int)(2 * MIN(level, 1) * width);

	pen_repeat(&pen, style, "■", (halves + 1) / 2);
	pen_repeat(&pen, FAINT, "·", pen.end - pen.x);
}

/* The sample under the pen. */
static int sample_at(const Pen *pen, const Trace *trace)
{
	const int age = pen->end - pen->x - 1;

	return age < TRACE_LENGTH ? trace->percents[age] : UNKNOWN;
}

/* Any reading shows as at least 1, to tell it from none. */
static int scale(int percent, int steps)
{
	return percent == UNKNOWN ? 0 : MAX((percent * steps + 50) / 100, 1);
}

/* A full block would run into the line above. */
void plot_line(Pen pen, Style style, const Trace *trace)
{
	for (; pen.x < pen.end; pen.x++) {
		const int height = scale(sample_at(&pen, trace), EIGHTHS - 1);
		Pen dot = pen;

		pen_text(&dot, height > 1 ? style : FAINT, blocks[height]);
	}
}

static void draw_area(Pen pen, int height, Style style, const Trace *trace)
{
	for (; pen.x < pen.end; pen.x++) {
		const int top = scale(sample_at(&pen, trace), height * EIGHTHS);

		for (int row = 0; row < height; row++) {
			Pen dot = { pen.y + height - 1 - row, pen.x, pen.end, pen.faded };

			pen_text(&dot, style, blocks[CLAMP(top - row * EIGHTHS, 0, EIGHTHS)]);
		}
	}
}

static void draw_chart(Pen pen, int height, Style style, const Trace *trace, const char *what,
		       const char *subject)
{
	g_autofree char *title = g_strdup_printf("%s of %s", what, subject);
	g_autofree char *span =
		duration_format(MIN(pen.end - pen.x - AXIS_WIDTH, TRACE_LENGTH) * SECOND);
	g_autofree char *remark = g_strconcat("last ", span, NULL);

	pen_heading(pen, STRONG, title, remark);
	pen_text(&(Pen){ pen.y + 1, pen.x, pen.end }, FAINT, " 100%");
	pen_text(&(Pen){ pen.y + height - 1, pen.x, pen.end }, FAINT, "   0%");
	draw_area((Pen){ pen.y + 1, pen.x + AXIS_WIDTH, pen.end, pen.faded }, height - 1, style,
		  trace);
}

void plot_pair(Pen pen, int height, const Traces *traces, const char *subject)
{
	const int middle = (pen.x + pen.end) / 2;

	draw_chart((Pen){ pen.y, pen.x, middle - 1, pen.faded }, height, LOAD, &traces->load,
		   "Load", subject);
	draw_chart((Pen){ pen.y, middle + 1, pen.end, pen.faded }, height, MEMORY, &traces->memory,
		   "Memory", subject);
}
