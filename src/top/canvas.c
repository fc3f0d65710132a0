#include "top/canvas.h"

#include <curses.h>
#include <locale.h>
#include <term.h>
#include <wchar.h>

#undef lines /* term.h has a macro for each capability */

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

enum { ESCAPE_MILLISECONDS = 50, OWN_COLOUR = -1 };

/* The terminal's eight colours on its own background suit light and dark themes alike. */
static const struct {
	short colour;
	attr_t attributes;
} styles[] = {
	[PLAIN] = { OWN_COLOUR },
	[FAINT] = { OWN_COLOUR, A_DIM },
	[STRONG] = { OWN_COLOUR, A_BOLD },
	[TITLE] = { COLOR_CYAN, A_BOLD },
	[BADGE] = { COLOR_CYAN, A_BOLD | A_REVERSE },
	[GOOD] = { COLOR_GREEN },
	[CAUTION] = { COLOR_YELLOW },
	[BAD] = { COLOR_RED, A_BOLD },
	[ALARM] = { COLOR_RED, A_BOLD | A_REVERSE },
	[LOAD] = { COLOR_GREEN },
	[MEMORY] = { COLOR_BLUE },
};

/* There is one terminal, and ncurses keeps its state in globals too. */
static bool coloured;
static int stderr_fd = -1;

static void choose_colours(void)
{
	const char *unwanted = g_getenv("NO_COLOR");

	coloured = !(unwanted && *unwanted) && has_colors() && start_color() == OK &&
		   use_default_colors() == OK;
	for (size_t style = 1; coloured && style < G_N_ELEMENTS(styles); style++)
		init_pair((short)style, styles[style].colour, OWN_COLOUR);
}

/* The daemon's client writes there when it has to wait, which the screen shows in its own way. */
static void mute_stderr(void)
{
	autofd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (!isatty(STDERR_FILENO))
		return;
	stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(nowhere, STDERR_FILENO);
}

static bool can_place_the_cursor(void)
{
	if (setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) != OK)
		return false;
	const bool can = cursor_address;

	del_curterm(cur_term);
	return can;
}

bool canvas_open(GError **error)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, ERROR_FAILED,
			    "this needs a terminal; in a script, use 'gpuward status --json'");
	setlocale(LC_CTYPE, "");
	if (!can_place_the_cursor() || !newterm(NULL, stdout, stdin))
		return fail(
			error, ERROR_FAILED,
			"cannot draw on a terminal of type '%s'; try TERM=xterm, or 'gpuward status'",
			g_getenv("TERM") ?: "");
	cbreak();
	noecho();
	nonl();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_MILLISECONDS);
	curs_set(0);
	choose_colours();
	mute_stderr();
	return true;
}

void canvas_close(void)
{
	endwin();
	if (stderr_fd >= 0)
		dup2(stderr_fd, STDERR_FILENO);
	close_fd(&stderr_fd);
}

/* What the terminal gets for a character. */
static wchar_t adapt(const char *at)
{
	static const wchar_t drawn[] = L"─■·…●○×▌└▲▼▁▂▃▄▅▆▇█";
	static const wchar_t plain[] = L"-#.~*ox>`^v_.,:=+*#";
	const wchar_t character = (wchar_t)g_utf8_get_char(at);

	if (character < 0x80 || (g_get_charset(NULL) && wcwidth(character) >= 0))
		return character;
	const wchar_t *found = wcschr(drawn, character);

	return found ? plain[found - drawn] : L'?';
}

static int width_at(const char *at)
{
	return MAX(wcwidth(adapt(at)), 0);
}

int canvas_measure(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

/* The end of the longest start of a text that fits. */
static const char *fit(const char *text, int width)
{
	while (*text && (width -= width_at(text)) >= 0)
		text = g_utf8_next_char(text);
	return text;
}

GPtrArray *canvas_wrap(const char *text, int width, unsigned most_lines)
{
	GPtrArray *lines = array_new(g_free);

	for (const char *end; *(end = fit(text, width)) && lines->len + 1 < most_lines;) {
		const char *space = memrchr(text, ' ', end - text + 1);

		g_ptr_array_add(lines, g_strndup(text, (space ?: end) - text));
		text = space ? space + 1 : end;
	}
	g_ptr_array_add(lines, g_strdup(text));
	return lines;
}

static void put(Pen *pen, const char *text, const char *end)
{
	move(pen->y, pen->x);
	for (; text < end; text = g_utf8_next_char(text)) {
		const wchar_t character[] = { adapt(text), 0 };

		addwstr(character);
		pen->x += width_at(text);
	}
}

void pen_text(Pen *pen, Style style, const char *text)
{
	static const char ellipsis[] = "…";
	const int room = pen->end - pen->x;
	const char *end = fit(text, room);

	if (room <= 0 || pen->y < 0 || pen->y >= LINES)
		return;
	style = pen->faded ? FAINT : style;
	attr_set(styles[style].attributes, (short)(coloured ? style : 0), NULL);
	put(pen, text, *end ? fit(text, room - 1) : end);
	if (*end)
		put(pen, ellipsis, strchr(ellipsis, '\0'));
}

void pen_print(Pen *pen, Style style, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *printable = text_printable(text);

	pen_text(pen, style, printable);
}

void pen_repeat(Pen *pen, Style style, const char *character, int times)
{
	while (times-- > 0)
		pen_text(pen, style, character);
}

void pen_heading(Pen pen, Style style, const char *title, const char *remark)
{
	pen_text(&pen, FAINT, "─ ");
	pen_print(&pen, style, "%s ", title);
	pen_repeat(&pen, FAINT, "─",
		   pen.end - pen.x - (remark ? canvas_measure(remark) + canvas_measure("  ─") : 0));
	if (!remark)
		return;
	pen_print(&pen, PLAIN, " %s ", remark);
	pen_text(&pen, FAINT, "─");
}
