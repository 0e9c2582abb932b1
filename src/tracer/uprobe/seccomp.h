/* On x86-64, Linux 6.11 made return probes end in a system call. Until 6.12.14 and 6.13.3, seccomp
 * filters saw that call, and killed the target for it. */
#pragma once

#include <stdbool.h>

bool seccomp_spares_return_probes(void);
/* The answer by version alone, such as "6.12.9-amd64", for when it cannot be tried. */
bool seccomp_release_is_faulty(const char *release);
