/* gpuward-daemon: the only program that grants a lease or opens the ledger. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/options.h"
#include "base/text.h"
#include "daemon/claim.h"
#include "daemon/server.h"
#include "wire/endpoint.h"

#define IDLE_EXIT (10 * SECOND)

static const Usage usage = {
	.synopsis = "gpuward-daemon [OPTION...]",
	.description = "Grant this host's GPUs, and keep the ledger of who holds them.\n"
		       "It stays in the foreground. SIGHUP makes it read the policy again.\n"
		       "Stopping or killing it disturbs no job.",
	.examples = "  sudo gpuward-daemon\n"
		    "  sudo gpuward-daemon --app-xids " XID_APPLICATION_DEFAULT,
};

typedef struct {
	const char *policy, *state_dir, *socket, *root, *on_demand, *xids;
	XidSet application_xids;
} Arguments;

typedef struct {
	GMainLoop *loop;
	Broker *broker;
	Server *server;
	int signals;
	Watch signal_watch, idle_timer, quit_timer;
} Daemon;

/* An MPS daemon that is being stopped would be left, and its cards' compute mode with it. */
static void quit_when_tidy(void *data)
{
	Daemon *daemon = data;

	if (supervisor_is_tidying(daemon->broker->supervisor))
		watch_time(&daemon->quit_timer, g_get_monotonic_time() + 10 * MILLISECOND,
			   quit_when_tidy, daemon);
	else
		g_main_loop_quit(daemon->loop);
}

static void on_signal(void *data)
{
	Daemon *daemon = data;
	g_autoptr(GError) error = NULL;
	struct signalfd_siginfo info;

	if (read(daemon->signals, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo != SIGHUP)
		quit_when_tidy(daemon);
	else if (!broker_reload(daemon->broker, &error))
		say("%s", error->message);
}

static void on_quiet(void *data)
{
	const Daemon *daemon = data;

	/*
	 * Without a daemon, `list` would show a drained or failed GPU as fine, the fence would not
	 * follow the cards, and a rootless engine could not start one.
	 */
	if (broker_is_idle(daemon->broker) && server_is_idle(daemon->server) &&
	    !gate_is_wanted(daemon->broker->gate) && daemon->broker->marks->len == 0 &&
	    !ledger_has_tickets(daemon->broker->ledger) &&
	    !supervisor_is_tidying(daemon->broker->supervisor))
		g_main_loop_quit(daemon->loop);
}

static void on_activity(void *data)
{
	Daemon *daemon = data;

	watch_time(&daemon->idle_timer, g_get_monotonic_time() + IDLE_EXIT, on_quiet, daemon);
}

/* GLib's own signal sources would start a second thread. */
static int catch_signals(void)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGHUP);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigprocmask(SIG_SETMASK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static bool log_to_file(const char *socket_path, GError **error)
{
	g_autofree char *path = g_strconcat(socket_path, LOG_SUFFIX, NULL);
	autofd int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	return (log >= 0 && chdir("/") == 0 && dup2(log, STDERR_FILENO) >= 0) ||
	       fail_errno(error, "cannot log to %s", path);
}

/*
 * The client that started us reads our stderr to its end, and takes any text there for a failure.
 * So that goes to a log from here on, unless we do fail.
 */
static Broker *start_detached(const BrokerSetup *setup, const Claim *claim, GError **error)
{
	autofd int client = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	Broker *broker = NULL;

	if (log_to_file(claim->socket_path, error))
		broker = broker_new(setup, error);
	if (!broker)
		dup2(client, STDERR_FILENO);
	return broker;
}

static void serve(Daemon *daemon, const Claim *claim, bool on_demand)
{
	g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
	g_autoptr(Server) server = server_new(claim->listener, daemon->broker);

	daemon->loop = loop;
	daemon->server = server;
	watch_fd(&daemon->signal_watch, daemon->signals, G_IO_IN, on_signal, daemon);
	if (on_demand) {
		daemon->broker->on_activity = on_activity;
		daemon->broker->activity_data = daemon;
		on_activity(daemon);
	}
	say("listening on %s", claim->socket_path);
	if (daemon->broker->unconfined)
		say("jobs are not confined: %s", daemon->broker->unconfined);

	g_main_loop_run(loop);

	if (broker_is_idle(daemon->broker))
		claim_give_up(claim);
	daemon->broker->on_activity = NULL;
	watch_clear(&daemon->signal_watch);
	watch_clear(&daemon->idle_timer);
	watch_clear(&daemon->quit_timer);
}

static PolicyFile *find_policy(const char *named)
{
	PolicyFile *file = policy_file_new(named);
	g_autofree char *relative = file->path;

	file->path = g_canonicalize_filename(relative, NULL);
	return file;
}

static bool run(const Arguments *arguments, GError **error)
{
	autofd int signals = catch_signals();
	g_autoptr(Host) host = host_open(arguments->root, error);
	g_autoptr(PolicyFile) policy_file = find_policy(arguments->policy);
	/* A bad policy must not cost the daemon that runs its place. */
	g_autoptr(Policy) trial = host ? policy_file_load(policy_file, host, NULL, error) : NULL;

	if (!trial)
		return false;
	g_clear_pointer(&trial, policy_free);
	g_autofree char *socket_path =
		arguments->socket ? g_canonicalize_filename(arguments->socket, NULL)
				  : endpoint_chosen_socket() ?: endpoint_own_socket(error);

	if (!socket_path)
		return false;
	g_autofree char *state_dir =
		arguments->state_dir
			? g_canonicalize_filename(arguments->state_dir, NULL)
			: endpoint_state_dir(socket_path,
					     arguments->on_demand || !g_str_equal(host->root, "/"));
	g_autoptr(Claim) claim = claim_take(socket_path, state_dir, arguments->on_demand, error);

	if (!claim)
		return false;
	g_autofree char *mps_dir = g_strconcat(socket_path, MPS_SUFFIX, NULL);
	const BrokerSetup setup = { host,    policy_file, state_dir,
				    mps_dir, socket_path, arguments->application_xids };
	g_autoptr(Broker) broker = arguments->on_demand ? start_detached(&setup, claim, error)
							: broker_new(&setup, error);

	if (!broker)
		return false;
	serve(&(Daemon){ .broker = broker, .signals = signals }, claim, arguments->on_demand);
	return true;
}

int main(int argc, char **argv)
{
	Arguments arguments = { .xids = XID_APPLICATION_DEFAULT };
	const Option options[] = {
		{ "policy", 0, "FILE", "The policy (" SYSTEM_POLICY ")", &arguments.policy },
		{ "state-dir", 0, "DIR", "Where the ledger is (" SYSTEM_STATE_DIR ")",
		  &arguments.state_dir },
		{ "socket", 0, "PATH", "Where to listen (" SYSTEM_SOCKET ")", &arguments.socket },
		{ "root", 0, "DIR", "Read sys, proc and dev below DIR", &arguments.root },
		{ "app-xids", 0, "LIST", "NVIDIA's Xid errors that are no fault of the card",
		  &arguments.xids },
		{ "on-demand", 0, NULL, "As clients start it: log to a file, end when idle",
		  &arguments.on_demand },
		{ 0 },
	};
	g_autoptr(GError) error = NULL;
	char **operands = options_parse(&usage, options, argv, &error);

	if (!operands || !options_expect_end(operands, &error) ||
	    !xid_set_parse(arguments.xids, &arguments.application_xids, &error)) {
		say("%s; see 'gpuward-daemon --help'", error->message);
		return EXIT_USAGE;
	}
	json_init();
	if (!arguments.on_demand)
		say_heed_journal();
	umask(0022);
	raise_descriptor_limit();
	if (run(&arguments, &error))
		return EXIT_SUCCESS;
	/* Clients race to start a daemon, and any winner will do. */
	if (arguments.on_demand && error_is(error, ERROR_BUSY))
		return EXIT_SUCCESS;
	say("%s", error->message);
	return EXIT_FAILURE;
}
