#include "cli/command.h"

const Command usage_command = { "usage", "PLACEHOLDER" };
