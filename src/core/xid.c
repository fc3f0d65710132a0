#include "core/xid.h"

static const char *const meanings[] = {
	[48] = "double-bit ECC error",
	[64] = "memory rows could not be remapped",
	[74] = "NVLink error",
	[79] = "fallen off the bus",
	[95] = "uncontained ECC error",
	[119] = "the GSP timed out",
	[120] = "GSP error",
	[154] = "the driver asks for recovery",
};

bool xid_set_parse(const char *text, XidSet *set, GError **error)
{
	g_auto(GStrv) items = g_strsplit(text, ",", -1);
	guint64 xid = 0;

	*set = (XidSet){ 0 };
	for (char **item = items; *item; item++) {
		if (!g_ascii_string_to_unsigned(g_strstrip(*item), 10, 1, XID_LIMIT - 1, &xid,
						NULL))
			return fail(error, ERROR_INVALID,
				    "'%s' is no Xid; write a list like 13,31,43", *item);
		set->has[xid] = true;
	}
	return true;
}

bool xid_set_has(const XidSet *set, gint64 xid)
{
	return xid >= 0 && xid < XID_LIMIT && set->has[xid];
}

char *xid_describe(gint64 xid)
{
	const bool known = xid >= 0 && xid < (gint64)G_N_ELEMENTS(meanings) && meanings[xid];

	return known ? g_strdup_printf("Xid %d (%s)", (int)xid, meanings[xid])
		     : g_strdup_printf("Xid %" G_GINT64_FORMAT, xid);
}
