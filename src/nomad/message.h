/*
 * Protobuf messages from JSON, so that the plugin builds its answers as the rest of gpuward does.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/json.h"

/*
 * The keys are the fields' names, and a map is an object. A member that is null, or no field, is
 * left out.
 */
GBytes *message_pack(const ProtobufCMessageDescriptor *type, const json_t *json);
