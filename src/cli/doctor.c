#include "cli/command.h"

const Command doctor_command = { "doctor", "PLACEHOLDER" };
