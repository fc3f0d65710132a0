/* Slurm's gres.conf. */
#pragma once

#include "core/inventory.h"
#include "host/host.h"

/* One resource of a line: a GPU, or the shards or MPS percentages of one. */
typedef struct {
	unsigned line;
	char *name, *type; /* in lower case; the second may be NULL */
	GPtrArray *files;  /* none for shares that are spread over all GPUs */
	gint64 count;	   /* its part of the line's Count; 0 if there is none */
} GresUnit;

/*
 * gres_read.c: those for `node`, in the file's order. `notes` gets what was passed over; it may be
 * NULL.
 */
GPtrArray *gres_read(const char *path, const char *node, json_t *notes, GError **error);

/*
 * gres_check.c: adds to "errors" what makes the file wrong for this host, and to "warnings" what it
 * lacks.
 */
void gres_check(const char *path, const GPtrArray *units, const Host *host,
		const Inventory *inventory, json_t *report);

/* gres_write.c: */

/* Those that are delegated to Slurm; or where none is, all that are not kept from it. */
GPtrArray *gres_gpus(const Inventory *inventory);

/* `version` is like 2411, or 0 if it is not known. */
char *gres_write(const Host *host, const GPtrArray *gpus, unsigned version, const char *node,
		 json_t *warnings);

/*
 * cores.c: Slurm's numbers for the cores of the sockets nearest to a GPU, or NULL if all are as
 * near.
 */
char *cores_near(const Host *host, const Gpu *gpu);
