#include "daemon/status.h"

#include <math.h>
#include <string.h>

#define GROWING_REST 600.0	  /* well within FLEET_SILENT_SECONDS */
#define LONGEST_REST (6 * 3600.0) /* for one that is steady */
#define SAME_RATE 1.25		  /* a factor */
#define CHANGE_REST 0.1		  /* of min-span: a finding that wavers is told no more often */

static uint64_t gist_of(const struct finding *finding)
{
	const char *path = finding->holder_count ? finding->holders[0].path : NULL;
	bool blames = finding->site_count > 0 && finding->sites[0].role == ROLE_LEAK;
	const uint64_t parts[] = { finding->verdict, finding->growing, finding->subject.ended,
				   blames ? site_fingerprint(finding->sites) : 0,
				   path ? hash_bytes(0, path, strlen(path)) : 0 };

	return hash_bytes(0, parts, sizeof(parts)) | 1;
}

bool status_is_due(struct status *status, const struct finding *finding, double now,
		   double min_span)
{
	bool grows = finding->verdict == VERDICT_LEAK || finding->growing;
	uint64_t gist = gist_of(finding);
	double rate = grows ? fmax(finding->growth_bytes_per_second, 0) : 0;
	bool changed =
		gist != status->gist || fmax(rate, status->bytes_per_second) >
						SAME_RATE * fmin(rate, status->bytes_per_second);
	double rest = changed ? min_span : 2 * (status->due_at - status->told_at);

	if (!status->gist && finding->verdict == VERDICT_UNDECIDED && !grows)
		return false;
	if (finding->subject.ended
		    ? !changed
		    : now < (changed ? status->told_at + CHANGE_REST * min_span : status->due_at))
		return false;
	*status = (struct status){ gist, now,
				   now + (grows ? GROWING_REST : fmin(rest, LONGEST_REST)), rate };
	return true;
}
