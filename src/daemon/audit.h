/* An audit: one person's question about usage, answered from the history a step at a time. */
#pragma once

#include "usage/breakdown.h"

typedef struct Broker Broker;
typedef struct Audit Audit;

typedef struct {
	Grouping by;
	GArray *bounds;		   /* as breakdown_new has them */
	const char *user, *tenant; /* only theirs; or NULL */
} Question;

/* Takes the viewer. The question's texts must outlive it. */
Audit *audit_new(Broker *broker, Person *viewer, const Question *question);
void audit_free(Audit *audit);

/* Reads a little more. After the last step, *report is set. */
bool audit_step(Audit *audit, json_t **report, GError **error);
