/*
 * The child's window on the host. All that discovery reads passes through here, so that `capture`
 * can keep it. Paths start below the host's root. Any thread may call these.
 */
#pragma once

#include "base/json.h"
#include "host/discovery/discovery.h"

typedef struct {
	const Host *host;
	int fd; /* to the parent */
	DiscoveryFlags flags;
	const GPtrArray *extra_drivers; /* or NULL */
	char *majors;			/* the text of /proc/devices */
} Scan;

void scan_init(Scan *scan, const Host *host, int fd, DiscoveryFlags flags);

/* Takes a finding, and sends it to the parent. */
void scan_report(const Scan *scan, json_t *finding);
void scan_warn(const Scan *scan, const char *warning);

/* Takes the value, and keeps it under `key` in a section of the capture, if one is being made. */
void scan_record(const Scan *scan, const char *section, const char *key, json_t *value);

/* NULL if the file is missing or empty. */
char *scan_text(const Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Decimal or with 0x; else UNKNOWN. */
gint64 scan_number(const Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

GPtrArray *scan_list(const Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The path that a symbolic link leads to, or NULL. */
char *scan_link(const Scan *scan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The rest of the line of `text` that starts with `key`, stripped. `text` may be NULL. */
char *scan_field(const char *text, const char *key);
