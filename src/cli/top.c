#include "cli/command.h"

const Command top_command = { "top", "PLACEHOLDER" };
