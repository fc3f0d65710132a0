/* One piece of work that may block, done in a child with a deadline. */
#pragma once

#include "base/json.h"
#include "host/host.h"
#include "host/process.h"

typedef struct Task Task;

/* Runs in the child, which sees our memory as it was, and none of our descriptors. */
typedef bool (*TaskWork)(const Host *host, void *data, json_t *result, GError **error);

/* `result` is what the work has put there, failed or not. The task is over by now. */
typedef void (*TaskDone)(void *data, const json_t *result, const GError *error);

/* `done` is optional, and is called from the main loop even if no child could be started. */
Task *task_start(const Host *host, TaskWork work, TaskDone done, void *data, gint64 patience);

/* Kills it, and `done` is not called. */
void task_cancel(Task *task);

/* process_tell, as a task that nobody waits for. */
void task_tell(const Host *host, const Process *process, const char *output, const char *line);
