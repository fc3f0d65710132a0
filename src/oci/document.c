#include "oci/document.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

/* No text that reaches a process can have a NUL in it. */
#define MARK "\"\\u0000"

static size_t measure_string(const char *text)
{
	const char *at = text + 1;

	while (*at && *at != '"')
		at += at[0] == '\\' && at[1] ? 2 : 1;
	return at - text + (*at == '"');
}

static bool is_huge(const char *number, size_t length)
{
	return strspn(number, G_CSET_DIGITS) == length &&
	       g_ascii_strtoull(number, NULL, 10) > G_MAXINT64;
}

json_t *document_parse(const char *text, GError **error)
{
	g_autoptr(GString) marked = g_string_new(NULL);
	json_error_t complaint;

	for (size_t length; *text; text += length) {
		length = *text == '"' ? measure_string(text)
				      : MAX(strspn(text, G_CSET_DIGITS "+-.eE"), 1);
		if (is_huge(text, length))
			g_string_append_printf(marked, MARK "%.*s\"", (int)length, text);
		else
			g_string_append_len(marked, text, (gssize)length);
	}
	json_t *document = json_loads(marked->str, JSON_ALLOW_NUL, &complaint);

	if (!document)
		fail(error, ERROR_FAILED, "it is no JSON: %s", complaint.text);
	return document;
}

json_t *document_read(const char *path, GError **error)
{
	const bool input = g_str_equal(path, "-");
	autofd int fd = input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	g_autoptr(GString) text = fd < 0 ? NULL : fd_read_all(fd);

	if (!text) {
		fail_errno(error, "cannot read %s", path);
		return NULL;
	}
	json_t *document = document_parse(text->str, error);

	if (!document)
		fail_within(error, "%s", input ? "the standard input" : path);
	return document;
}

char *document_format(const json_t *document)
{
	g_autofree char *marked = json_dumps(document, JSON_COMPACT);
	GString *text = g_string_new(NULL);

	for (size_t at = 0, length; marked[at]; at += length) {
		const char *token = marked + at;
		const char *digits =
			strncmp(token, MARK, strlen(MARK)) == 0 ? token + strlen(MARK) : NULL;

		length = *token == '"' ? measure_string(token) : 1;
		if (digits && is_huge(digits, length - strlen(MARK "\"")))
			g_string_append_len(text, digits, (gssize)strspn(digits, G_CSET_DIGITS));
		else
			g_string_append_len(text, token, (gssize)length);
	}
	return g_string_free(text, FALSE);
}

bool document_write(const char *path, const json_t *document, GError **error)
{
	g_autofree char *text = document_format(document), *next = g_strconcat(path, ".new", NULL);
	struct stat old = { .st_mode = 0600 };

	stat(path, &old);
	unlink(next);
	autofd int fd = open(next, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && fchmod(fd, old.st_mode & 0666) == 0 &&
	    fd_write_all(fd, text, strlen(text)) && rename(next, path) == 0)
		return true;
	fail_errno(error, "cannot write %s", path);
	unlink(next);
	return false;
}
