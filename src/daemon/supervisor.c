#include "daemon/supervisor.h"

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/delivery.h"
#include "daemon/shelter.h"
#include "daemon/task.h"
#include "host/mps/mps.h"

#define PATIENCE (30 * SECOND) /* a card that is not kept awake takes seconds to start */
#define CHECKUP (30 * SECOND)
#define RETRY (5 * SECOND)
#define REST (1 * SECOND) /* between restarts */

typedef struct {
	Supervisor *supervisor;
	Seat *seat;
	GPtrArray *leases;    /* borrowed, oldest first */
	GPtrArray *addresses; /* of its cards; none if it is from an earlier daemon */
	bool leaving; /* it has been without leases, so it is stopped before it serves more */
	bool due;     /* to be looked at */
	Task *task;
	gint64 begun, finished; /* the marks of its latest look, and of the last that is over */
	gint64 serving, served; /* the newest lease in that look, and in the last that went well */
	gint64 restarted_at;
	char *trouble;
	Process *process;
	Cgroup *shelter; /* behind the fence */
	Watch exit, timer;
} Control;

struct Supervisor {
	Broker *broker;
	char *directory;
	GPtrArray *controls;
	gint64 marks;
	Watch step;
};

static void control_free(Control *control)
{
	g_clear_pointer(&control->task, task_cancel);
	watch_clear(&control->exit);
	watch_clear(&control->timer);
	g_clear_pointer(&control->process, process_unref);
	g_clear_pointer(&control->shelter, cgroup_free);
	g_ptr_array_unref(control->leases);
	g_ptr_array_unref(control->addresses);
	seat_free(control->seat);
	g_free(control->trouble);
	g_free(control);
}

/* Takes the seat. */
static Control *add_control(Supervisor *supervisor, Seat *seat)
{
	Control *control = g_new(Control, 1);

	*control = (Control){ supervisor, seat, g_ptr_array_new(), array_new(g_free) };
	g_ptr_array_add(supervisor->controls, control);
	return control;
}

static Control *find_control(const Supervisor *supervisor, const char *name)
{
	array_foreach(Control, control, supervisor->controls)
		if (g_str_equal(control->seat->name, name))
			return control;
	return NULL;
}

/* Root would start a server as whatever user anyone named. */
static bool needs_server(const Lease *lease)
{
	return lease->seat && (!lease->request->container || lease->request->container->vouched);
}

static Control *control_of(const Supervisor *supervisor, const Lease *lease)
{
	return needs_server(lease) ? find_control(supervisor, lease->seat->name) : NULL;
}

static bool may_be_on(const Control *control, const Lease *lease)
{
	array_foreach(const GpuRef, gpu, lease->gpus)
		if (texts_have(control->addresses, gpu->pci ?: ""))
			return true;
	return control->addresses->len == 0;
}

static bool is_being_left(const Supervisor *supervisor, const Lease *lease)
{
	array_foreach(const Control, control, supervisor->controls)
		if (control->leaving && control->seat->home && may_be_on(control, lease))
			return true;
	return false;
}

static void on_step(void *data);

/* From the loop, so that all of one change is known first. */
static void step_soon(Supervisor *supervisor)
{
	watch_time(&supervisor->step, 0, on_step, supervisor);
}

static void look_soon(void *data)
{
	Control *control = data;

	control->due = true;
	step_soon(control->supervisor);
}

static void forget_process(Control *control)
{
	watch_clear(&control->exit);
	g_clear_pointer(&control->process, process_unref);
}

static void on_death(void *data)
{
	Control *control = data;

	say("the MPS daemon in %s has died", control->seat->pipe_directory);
	forget_process(control);
	watch_time(&control->timer, control->restarted_at + REST, look_soon, control);
}

static void follow(Control *control, pid_t pid)
{
	forget_process(control);
	control->process = process_open(pid, NULL);
	if (control->process)
		watch_fd(&control->exit, control->process->fd, G_IO_IN, on_death, control);
}

static void tell_served(const Control *control, const char *news, const char *detail)
{
	array_foreach(const Lease, lease, control->leases)
		if (lease->id <= control->served)
			holding_tell(holding_by_id(control->supervisor->broker, lease->id), "%s%s",
				     news, detail);
}

static bool look(const Host *host, void *data, json_t *result, GError **error)
{
	const Control *control = data;
	const Seat *seat = control->seat;
	MpsRepairs repairs = { 0 };
	const bool fit =
		(!seat->home || !control->shelter || shelter_enter(control->shelter, error)) &&
		mps_ensure(host, seat, control->leases, &repairs, error);

	json_object_update_new(result,
			       json_pack("{s:b, s:b, s:i}", "started", repairs.started, "recovered",
					 repairs.recovered, "pid",
					 mps_listener(seat->pipe_directory, seat->socket).pid));
	return fit;
}

static void note_outcome(Control *control, const json_t *result, const GError *error)
{
	static const char lost[] =
		"; processes that were using the GPU have lost it, and new ones will work";

	if (error && !control->trouble)
		tell_served(control, "MPS is in trouble, and new processes may run without it: ",
			    error->message);
	else if (!error && json_get_flag(result, "started"))
		tell_served(control, "its MPS daemon died and was restarted", lost);
	else if (!error && json_get_flag(result, "recovered"))
		tell_served(control, "its MPS server was restarted after a client's fault", lost);
	else if (!error && control->trouble)
		tell_served(control, "MPS was in trouble, and works again", "");
	text_set(&control->trouble, error ? error->message : NULL);
	if (!error)
		control->served = control->serving;
}

static void on_looked(void *data, const json_t *result, const GError *error)
{
	Control *control = data;
	Broker *broker = control->supervisor->broker;
	const gint64 now = g_get_monotonic_time();

	control->task = NULL;
	control->finished = control->begun;
	note_outcome(control, result, error);
	if (json_get_flag(result, "started"))
		control->restarted_at = now;
	if (json_get_flag(result, "started") && control->seat->exclusive)
		survey_recheck(broker->survey, true);
	if (!control->leaving) {
		follow(control, (pid_t)json_get_number(result, "pid"));
		watch_time(&control->timer, now + (error ? RETRY : CHECKUP), look_soon, control);
	}
	step_soon(control->supervisor);
	deliveries_advance(broker);
}

static bool stop(const Host *host, void *data, json_t *result, GError **error)
{
	const Seat *seat = ((Control *)data)->seat;

	return !seat->home || mps_stop(host, seat, error);
}

/* Not while another daemon relies on a compute mode that this one may still have to put back. */
static void stop_again(void *data)
{
	Control *control = data;

	control->leaving = true;
	array_foreach(const Control, other, control->supervisor->controls)
		control->leaving &= other->leases->len == 0 || !other->seat->exclusive ||
				    !may_be_on(control, other->leases->pdata[0]);
	if (control->leaving)
		step_soon(control->supervisor);
	else
		watch_time(&control->timer, g_get_monotonic_time() + CHECKUP, stop_again, control);
}

/* A failure keeps nobody from the cards. */
static void on_stopped(void *data, const json_t *result, const GError *error)
{
	Control *control = data;
	Supervisor *supervisor = control->supervisor;

	if (error)
		say("cannot stop the MPS daemon in %s: %s", control->seat->pipe_directory,
		    error->message);
	if (control->seat->exclusive || control->addresses->len == 0)
		survey_renew(supervisor->broker->survey);
	shelter_abandon(supervisor->broker, &control->shelter);
	control->task = NULL;
	control->leaving = false;
	g_clear_pointer(&control->trouble, g_free);
	if (control->leases->len > 0)
		control->seat->exclusive = ((Lease *)control->leases->pdata[0])->seat->exclusive;
	else if (error)
		watch_time(&control->timer, g_get_monotonic_time() + CHECKUP, stop_again, control);
	else
		g_ptr_array_remove(supervisor->controls, control);
	step_soon(supervisor);
	deliveries_advance(supervisor->broker);
	broker_note_activity(supervisor->broker);
}

static void on_step(void *data)
{
	Supervisor *supervisor = data;
	const Host *host = supervisor->broker->host;

	array_foreach(Control, control, supervisor->controls) {
		const GPtrArray *leases = control->leases;

		if (control->task)
			continue;
		if (control->leaving) {
			control->task = task_start(host, stop, on_stopped, control, PATIENCE);
		} else if (control->due && leases->len > 0 &&
			   !is_being_left(supervisor, leases->pdata[0])) {
			control->due = false;
			control->begun = ++supervisor->marks;
			control->serving = ((Lease *)leases->pdata[leases->len - 1])->id;
			shelter_keep(supervisor->broker, control->seat, leases, &control->shelter);
			control->task = task_start(host, look, on_looked, control, PATIENCE);
		}
	}
}

Supervisor *supervisor_new(Broker *broker, const char *directory)
{
	Supervisor *supervisor = g_new(Supervisor, 1);

	*supervisor = (Supervisor){ broker, g_strdup(directory), array_new(control_free) };
	return supervisor;
}

void supervisor_free(Supervisor *supervisor)
{
	watch_clear(&supervisor->step);
	g_ptr_array_unref(supervisor->controls);
	g_free(supervisor->directory);
	g_free(supervisor);
}

void supervisor_place(const Supervisor *supervisor, Lease *lease)
{
	const Broker *broker = supervisor->broker;

	if (!lease->seat)
		return;
	seat_settle(lease->seat, supervisor->directory);
	array_foreach(const Gpu, gpu, broker->pool->inventory->gpus) {
		const char *warning = sharing_warning(&broker->policy->sharing, gpu);

		if (warning && lease_share(lease, gpu) && !pool_holder(broker->pool, gpu))
			say("warning: GPU %u: %s", gpu->index, warning);
	}
}

void supervisor_add(Supervisor *supervisor, Lease *lease, bool served)
{
	if (!needs_server(lease))
		return;
	Control *control = find_control(supervisor, lease->seat->name)
				   ?: add_control(supervisor, seat_copy(lease->seat));

	g_ptr_array_add(control->leases, lease);
	watch_clear(&control->timer);
	array_foreach(const GpuRef, gpu, lease->gpus)
		if (gpu->pci && !texts_have(control->addresses, gpu->pci))
			g_ptr_array_add(control->addresses, g_strdup(gpu->pci));
	control->seat->uid = lease->seat->uid;
	control->seat->exclusive |= lease->seat->exclusive;
	control->served = served ? lease->id : control->served;
	look_soon(control);
}

void supervisor_remove(Supervisor *supervisor, Lease *lease)
{
	Control *control = control_of(supervisor, lease);

	if (!control)
		return;
	g_ptr_array_remove(control->leases, lease);
	if (control->leases->len == 0) {
		control->leaving = true;
		forget_process(control);
		watch_clear(&control->timer);
	}
	look_soon(control);
}

void supervisor_sweep(Supervisor *supervisor)
{
	g_autoptr(GPtrArray) names = dir_list(AT_FDCWD, supervisor->directory);

	array_foreach(const char, name, names)
		if (!find_control(supervisor, name))
			add_control(supervisor, seat_of_home(supervisor->directory, name))
				->leaving = true;
	step_soon(supervisor);
}

void supervisor_check(Supervisor *supervisor)
{
	array_foreach(Control, control, supervisor->controls)
		if (control->leases->len > 0)
			watch_time(&control->timer,
				   MIN(watch_due(&control->timer), g_get_monotonic_time() + REST),
				   look_soon, control);
}

void supervisor_shelter(const Supervisor *supervisor)
{
	array_foreach(Control, control, supervisor->controls)
		if (control->leases->len > 0)
			shelter_keep(supervisor->broker, control->seat, control->leases,
				     &control->shelter);
}

bool supervisor_follows(const Supervisor *supervisor, pid_t pid)
{
	array_foreach(const Control, control, supervisor->controls)
		if (control->process && control->process->id.pid == pid)
			return true;
	return false;
}

gint64 supervisor_prepare(Supervisor *supervisor, const Lease *lease)
{
	if (needs_server(lease))
		look_soon(control_of(supervisor, lease));
	return supervisor->marks;
}

bool supervisor_has_prepared(const Supervisor *supervisor, const Lease *lease, gint64 mark,
			     GError **error)
{
	const Control *control = control_of(supervisor, lease);

	if (!control)
		return !is_being_left(supervisor, lease);
	return control->finished > mark &&
	       (!control->trouble ||
		fail(error, ERROR_FAILED, "cannot share through MPS: %s", control->trouble));
}

const char *supervisor_trouble(const Supervisor *supervisor, const Lease *lease)
{
	const Control *control = control_of(supervisor, lease);

	if (!control)
		return NULL;
	return control->trouble
		       ?: control->process || control->task ? NULL
							    : "its MPS daemon is not running";
}

bool supervisor_is_tidying(const Supervisor *supervisor)
{
	array_foreach(const Control, control, supervisor->controls)
		if (control->leaving)
			return true;
	return false;
}
