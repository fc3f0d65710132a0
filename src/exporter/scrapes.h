/* Answers to HTTP requests. The scrapes that wait together share one question to the daemon. */
#pragma once

#include <event2/http.h>

typedef struct Scrapes Scrapes;

/* Free it before the server. */
Scrapes *scrapes_new(struct event_base *base, struct evhttp *server);
void scrapes_free(Scrapes *scrapes);
