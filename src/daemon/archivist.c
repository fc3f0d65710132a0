#include "daemon/archivist.h"

Archivist *archivist_new(Broker *broker)
{
	return 0; /* PLACEHOLDER */
}

void archivist_free(Archivist *archivist)
{
}

void archivist_review(Archivist *archivist)
{
}
