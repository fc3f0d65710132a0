/* NVIDIA's Xid errors: which are an application's doing, and which the card's. */
#pragma once

#include "base/error.h"

/*
 * Those that NVIDIA's Kubernetes plugin passes over, and those for which its catalogue asks no more
 * than a restart of the application.
 */
#define XID_APPLICATION_DEFAULT "13,31,43,45,63,68,92,94,109"

enum { XID_LIMIT = 1024 };

typedef struct {
	bool has[XID_LIMIT];
} XidSet;

/* Numbers separated by commas. An empty list is none. */
bool xid_set_parse(const char *text, XidSet *set, GError **error);
bool xid_set_has(const XidSet *set, gint64 xid);

/* "Xid 79 (fallen off the bus)" */
char *xid_describe(gint64 xid);
