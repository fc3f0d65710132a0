#include "daemon/task.h"

#include "base/file.h"
#include "base/units.h"
#include "daemon/helper.h"

/* It frees itself, once it is over and its child has been reaped. */
struct Task {
	TaskWork work;
	TaskDone done;
	void *data;
	gint64 patience;
	Child *child; /* NULL once it is over */
	GError *unstarted;
	Helper helper;
	Watch deadline;
};

static void be_task(const Host *host, int fd, const void *data)
{
	const Task *task = data;
	g_autoptr(json_t) result = json_object();
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	if (!task->work(host, task->data, result, &error))
		json_object_set_new(result, "error",
				    json_text(error ? error->message : "it failed"));
	json_append_line(line, result);
	fd_write_all(fd, line->str, line->len);
}

static void free_if_spent(void *data)
{
	Task *task = data;

	if (task->child || task->helper.unreaped)
		return;
	helper_clear(&task->helper);
	g_clear_error(&task->unstarted);
	g_free(task);
}

void task_cancel(Task *task)
{
	watch_clear(&task->deadline);
	helper_stop_listening(&task->helper);
	g_clear_pointer(&task->child, child_free);
	free_if_spent(task);
}

static void conclude(Task *task, const json_t *result, const char *failure)
{
	const TaskDone done = task->done;
	void *data = task->data;
	g_autoptr(GError) error = NULL;

	if (failure)
		fail(&error, ERROR_FAILED, "%s", failure);
	task_cancel(task);
	if (done)
		done(data, result, error);
}

static void on_output(void *data)
{
	Task *task = data;
	g_autoptr(json_t) result = child_receive(task->child);

	if (result || task->child->closed)
		conclude(task, result,
			 result ? json_get_text(result, "error")
				: "the process that asked has crashed");
}

static void on_deadline(void *data)
{
	Task *task = data;
	g_autofree char *patience = duration_format(task->patience);
	g_autofree char *late = g_strconcat("there was no answer within ", patience, NULL);

	conclude(task, NULL, task->unstarted ? task->unstarted->message : late);
}

Task *task_start(const Host *host, TaskWork work, TaskDone done, void *data, gint64 patience)
{
	Task *task = g_new(Task, 1);

	*task = (Task){ work, done, data, patience };
	task->child = child_start(host, be_task, task, &task->unstarted);
	if (task->child)
		helper_adopt(&task->helper, task->child, on_output, free_if_spent, task);
	watch_time(&task->deadline, task->child ? g_get_monotonic_time() + patience : 0,
		   on_deadline, task);
	return task;
}

typedef struct {
	ProcessId process;
	const char *output, *line;
} Telling;

static bool tell(const Host *host, void *data, json_t *result, GError **error)
{
	const Telling *telling = data;
	g_autoptr(Process) process = process_find(telling->process);

	return process && process_tell(process, telling->output, telling->line);
}

void task_tell(const Host *host, const Process *process, const char *output, const char *line)
{
	task_start(host, tell, NULL, &(Telling){ process->id, output, line }, SECOND);
}
