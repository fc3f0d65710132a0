/* PLACEHOLDER */
#pragma once

typedef struct Broker Broker;
typedef struct Archivist Archivist;

Archivist *archivist_new(Broker *broker);
void archivist_free(Archivist *archivist);

/* A lease or the policy has changed. */
void archivist_review(Archivist *archivist);
