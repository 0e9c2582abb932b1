/* Which findings, from other hosts and releases, tell of the same program, holder or call path. */
#pragma once

#include "model/finding.h"

/* What its replicas share, in a new string: "shop/api" of any pod of that workload, or else
 * "api@.service", or else its container's name. NULL if it has none of them. */
char *subject_service(const struct subject *subject);
/* As an operator says it. Never NULL. */
const char *subject_program(const struct subject *subject);
/* Of its program's name and its image's, without their versions. Many services are called index.js,
 * so `by_service` lets the service stand in for an image that is not known. */
uint64_t subject_program_hash(const struct subject *subject, bool by_service);
/* `wanted` is an image or the end of its name, a tag, a version (a jar's too), the first digits of
 * a build id or digest, or a shell pattern. */
bool subject_has_version(const struct subject *subject, const char *wanted);

uint64_t holder_hash(const struct holder *holder); /* of its variable or field, and their file */

/* Finer than the fingerprint, by what debug information says of the application's own frames. */
uint64_t site_own_name_hash(const struct site *site);
/* The same for a path in any copy of one build, stripped or not; 0 if its build is not known. */
uint64_t site_address_hash(const struct site *site);
