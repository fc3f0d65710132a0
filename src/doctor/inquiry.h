/* A child puts a question that a driver, a daemon or a file system may never answer. */
#pragma once

#include "base/units.h"
#include "host/child.h"

/* For a daemon or an engine to answer, or a file to be read. */
#define INQUIRY_PATIENCE (5 * SECOND)

typedef struct Inquiry Inquiry;

/* Runs in the child, and returns an object. */
typedef json_t *(*InquiryWork)(const Host *host, const void *data);

Inquiry *inquiry_start(const Host *host, InquiryWork work, const void *data, gint64 patience);

/* Frees the inquiry, and returns what its work did. Being too late is ERROR_BUSY. */
json_t *inquiry_finish(Inquiry *inquiry, GError **error);
