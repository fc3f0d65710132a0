/* A page in Prometheus's text format. A metric with no known sample is left out altogether. */
#pragma once

#include <glib.h>

#define PAGE_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct {
	const char *name; /* without "gpuward_". One that ends in "_total" is a counter */
	const char *help;
	const char *type; /* if it is neither that nor a gauge */
} Metric;

typedef struct {
	GString *text;
	const Metric *current; /* a metric's samples must come one after another */
} Page;

/* Adds a sample, unless its value is negative, as UNKNOWN is. `labels` may be NULL. */
void page_add(Page *page, const Metric *metric, const char *labels, double value);

/* The same for one of a histogram's series, such as "_sum". */
void page_add_part(Page *page, const Metric *metric, const char *suffix, const char *labels,
		   double value);

/* Labels from names and values in turn, ended by NULL. A value may be any text, or NULL for none.
 */
char *page_labels(const char *name, ...) G_GNUC_NULL_TERMINATED;
