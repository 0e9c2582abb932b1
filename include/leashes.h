/* Shared by bpf/holds.h and the tracer. */
#pragma once

#define LEASHES 64 /* process groups that leakd's death would continue */
