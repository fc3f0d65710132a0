#include "daemon/helper.h"

#include <sys/wait.h>

static void on_exit_of_child(void *data)
{
	Helper *helper = data;

	waitpid(helper->unreaped->id.pid, NULL, WNOHANG);
	watch_clear(&helper->exit);
	g_clear_pointer(&helper->unreaped, process_unref);
	helper->on_gone(helper->data);
}

void helper_adopt(Helper *helper, const Child *child, Callback on_output, Callback on_gone,
		  void *data)
{
	helper->unreaped = process_ref(child->process);
	helper->on_gone = on_gone;
	helper->data = data;
	watch_fd(&helper->output, child->fd, G_IO_IN | G_IO_HUP, on_output, data);
	watch_fd(&helper->exit, child->process->fd, G_IO_IN, on_exit_of_child, helper);
}

void helper_stop_listening(Helper *helper)
{
	watch_clear(&helper->output);
}

void helper_clear(Helper *helper)
{
	watch_clear(&helper->output);
	watch_clear(&helper->exit);
	g_clear_pointer(&helper->unreaped, process_unref);
}
