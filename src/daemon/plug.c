#include "daemon/plug.h"

#include <sys/epoll.h>

G_STATIC_ASSERT((int)G_IO_IN == (int)EPOLLIN && (int)G_IO_OUT == (int)EPOLLOUT);

/* Like the main loop, a process has one. */
static struct {
	int epoll;
	unsigned plugs;
	Watch watch;
} board = { -1 };

/* One event at a time, since a callback may free any plug. */
static void on_events(void *unused)
{
	struct epoll_event event;

	for (unsigned left = board.plugs; left > 0 && epoll_wait(board.epoll, &event, 1, 0) == 1;
	     left--) {
		const Plug *plug = event.data.ptr;

		plug->callback(plug->data);
	}
}

void plug_in(Plug *plug, int fd, GIOCondition condition, Callback callback, void *data)
{
	plug_clear(plug);
	if (board.epoll < 0 && (board.epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0)
		watch_fd(&board.watch, board.epoll, G_IO_IN, on_events, NULL);
	if (epoll_ctl(board.epoll, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ condition, { .ptr = plug } }) < 0) {
		watch_fd(&plug->spare, fd, condition | G_IO_HUP | G_IO_ERR, callback, data);
		return;
	}
	*plug = (Plug){ fd, callback, data };
	board.plugs++;
}

void plug_clear(Plug *plug)
{
	watch_clear(&plug->spare);
	if (!plug->callback)
		return;
	epoll_ctl(board.epoll, EPOLL_CTL_DEL, plug->fd, NULL);
	plug->callback = NULL;
	board.plugs--;
}
