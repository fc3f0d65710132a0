/*
 * The short run, which needs no libFuzzer: each target gets its kept inputs, and then mutations of
 * them that follow from $SEED alone.
 */
#include <glob.h>
#include <signal.h>

#include "base/array.h"
#include "base/file.h"
#include "fuzz.h"

enum { MUTANTS = 2000, MOST_CHANGES = 4, LONGEST_PIECE = 48 };

#define FINDING "fuzz-finding"

static GString *current;

/* The sanitizers abort too. */
static void on_abort(int number)
{
	static const char note[] = "The input is in the file " FINDING ".\n";
	const int fd = current ? creat(FINDING, 0644) : -1;

	if (fd >= 0 && write(fd, current->str, current->len) >= 0)
		(void)!write(STDERR_FILENO, note, sizeof(note) - 1);
}

static size_t below(GRand *random, size_t bound)
{
	return g_rand_int_range(random, 0, (gint32)MAX(bound, 1));
}

static void mutate(GString *input, const GPtrArray *kept, GRand *random)
{
	static const char *const words[] = {
		"0",	"-1",	"2147483648", "4294967296", "9223372036854775807",
		"1e99", "null", "[]",	      "{}",	    "18446744073709551615",
		"\"",	"'",	"\\",	      "\n",	    "\xe2\x80\x9c",
		" ",	",",	"*",	      "\xff",	    "%s%n",
	};
	const GString *other = kept->pdata[below(random, kept->len)];
	const size_t at = below(random, input->len), from = below(random, other->len);
	const size_t length = 1 + below(random, 1 + below(random, LONGEST_PIECE));
	const size_t kind = below(random, 5);

	if (kind == 0 && at < input->len)
		input->str[at] = (char)(input->str[at] ^ 1 << below(random, 8));
	if (kind == 1)
		g_string_erase(input, (gssize)at, (gssize)MIN(length, input->len - at));
	if (kind == 2)
		g_string_insert_len(input, (gssize)at, other->str + from,
				    (gssize)MIN(length, other->len - from));
	if (kind == 3)
		g_string_erase(input, (gssize)at,
			       (gssize)strspn(input->str + at, G_CSET_a_2_z G_CSET_DIGITS));
	if (kind >= 3)
		g_string_insert(input, (gssize)at, words[below(random, G_N_ELEMENTS(words))]);
}

static void free_input(GString *input)
{
	g_string_free(input, TRUE);
}

static GPtrArray *read_inputs(const Target *target)
{
	g_autofree char *directory =
		g_test_build_filename(G_TEST_DIST, "../fuzz/inputs", target->name, NULL);
	g_autofree char *pattern = g_build_filename(directory, "*", NULL);
	GPtrArray *inputs = array_new(free_input);
	glob_t found;

	g_assert_cmpint(glob(pattern, 0, NULL, &found), ==, 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		autofd int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		g_ptr_array_add(inputs, fd_read_all(fd));
	}
	globfree(&found);
	return inputs;
}

static void test_target(const void *target)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(strtoul(g_getenv("SEED") ?: "1", NULL, 10));
	g_autoptr(GPtrArray) kept = read_inputs(target);

	for (unsigned i = 0; i < kept->len + MUTANTS; i++) {
		const GString *model = kept->pdata[i % kept->len];
		g_autoptr(GString) input = g_string_new_len(model->str, (gssize)model->len);

		for (size_t n = i < kept->len ? 0 : 1 + below(random, MOST_CHANGES); n > 0; n--)
			mutate(input, kept, random);
		current = input;
		target_run(target, input->str, input->len);
		current = NULL;
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	json_init();
	signal(SIGABRT, on_abort);
	for (const Target *target = targets; target->name; target++) {
		g_autofree char *path = g_strconcat("/fuzz/", target->name, NULL);

		g_test_add_data_func(path, target, test_target);
	}
	return g_test_run();
}
