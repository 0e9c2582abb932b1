/* What a process's descriptors are, from the links in /proc/PID/fd. No file system is asked, and
 * the mmap lock is not taken. */
#pragma once

#include "model/descriptors.h"

int descriptors_open(pid_t pid); /* the folder, for the next function */
/* A hash that tells most descriptors from others of the same number; 0 if it is closed. */
uint32_t descriptor_identify(int folder, int number, enum descriptor_type *type);
int descriptors_count(pid_t pid); /* or a negative errno */
/* Replaces `look` and `marks`, which are the last look's or zeros. Failure leaves them alone. */
int descriptors_look(pid_t pid, double time, struct descriptor_look *look,
		     struct descriptor_marks *marks);
