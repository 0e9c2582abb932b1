/* The mappings of one process, and the modules that they are parts of. */
#pragma once

#include "target/memory.h"
#include "target/modules.h"

/* One process's address space, as last read. */
struct image;

int image_new(struct modules *modules, pid_t pid, struct image **image);
void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

#define IMAGE_CODE_ADDED 1
#define IMAGE_CODE_REMOVED 2 /* rules learned so far may be wrong */
/* Reads the mappings again, and returns what happened to modules' code as IMAGE_ bits. On
 * failure, as when the process is gone, the old mappings stay. A process with over 10,000
 * mappings is read only as often as 2% of the time allows. */
int image_refresh(struct image *image);
/* Sorted by address; they last until the next refresh. */
const struct mapping *image_mappings(const struct image *image, size_t *count);
uint64_t image_files_hash(const struct image *image); /* changes when the mappings of files do */
const struct mapping *image_mapping_at(const struct image *image, uint64_t address);
struct module *image_executable(const struct image *image);
/* Adds what could not be read, and what would help: unreadable files, limits, no perf map. */
int image_add_blind_spots(const struct image *image, struct remarks *blind_spots);
location_t image_locate(struct image *image, uint64_t address);
/* Whether a lookup address is in the kernel's page for probes: a return probe has taken the place
 * of a return address, which only the kernel now knows. */
bool image_is_probe_code(const struct image *image, uint64_t address);
void image_note_missing_frame_pointer(struct image *image); /* in generated code */
