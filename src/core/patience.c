#include "core/patience.h"

static gint64 notice_of(const Patience *patience)
{
	return patience->end_after == FOREVER ? FOREVER
					      : patience->end_after - patience->warn_after;
}

bool patience_calls_for_warning(const Patience *patience, const Warning *last, gint64 lasted)
{
	return lasted >= patience->warn_after && (!last->at || notice_of(patience) < last->notice);
}

Warning patience_warn(const Patience *patience, gint64 now)
{
	return (Warning){ now, notice_of(patience) };
}

char *patience_describe_notice(const Patience *patience)
{
	return patience->end_after == FOREVER ? NULL : duration_format(notice_of(patience));
}

bool patience_is_over(const Patience *patience, const Warning *last, gint64 now)
{
	return last->at && now - last->at >= MAX(notice_of(patience), last->notice);
}
