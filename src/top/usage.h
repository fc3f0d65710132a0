/* The help that `gpuward top` and gpuward-top share. */
#pragma once

#define TOP_USAGE(name)                                                                          \
	{                                                                                        \
		.synopsis = (name),                                                              \
		.description = "Watch each GPU's load, the leases with their processes, the\n"   \
			       "queue, strays and faults. Press ? for the keys, and q to quit.", \
		.examples = "  " name "\n  NO_COLOR=1 " name,                                    \
	}
