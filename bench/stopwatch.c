/*
 * usage: stopwatch RUNS PAUSE-MS COMMAND...
 *
 * Runs COMMAND again and again, and prints the microseconds from each start to its exit. It is C
 * because a slower starter would add the same time to both sides of a ratio, and flatter it.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long microseconds(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: stopwatch RUNS PAUSE-MS COMMAND...");
	const long runs = strtol(argv[1], NULL, 10), pause_ms = strtol(argv[2], NULL, 10);
	posix_spawn_file_actions_t silence;

	posix_spawn_file_actions_init(&silence);
	posix_spawn_file_actions_addopen(&silence, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	for (long run = 0; run < runs; run++) {
		int status = 0;
		pid_t pid = 0;

		if (pause_ms)
			usleep(pause_ms * 1000);
		const long long start = microseconds();

		if (posix_spawn(&pid, argv[3], &silence, NULL, argv + 3, environ) != 0 ||
		    waitpid(pid, &status, 0) < 0 || status != 0)
			errx(1, "%s failed", argv[3]);
		printf("%lld\n", microseconds() - start);
	}
	return 0;
}
