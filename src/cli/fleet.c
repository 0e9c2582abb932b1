#include "cli/fleet.h"

#include "import/logs.h"
#include "model/identity.h"
#include "output/phrase.h"

#include <math.h>

#define MOST_LISTED 5

int fleet_load(char *const *paths, size_t count, struct fleet *fleet, struct error *error)
{
	const struct remark *damage;
	int result = 0;

	for (size_t i = 0; result == 0 && i < count; i++)
		result = logs_read(paths[i], fleet, error);
	if (result < 0)
		return result;
	if (fleet->records > 0 && fleet->report.finding_count == 0 && fleet->hosts.count > 0)
		REMARK(&fleet->report.notes, "nothing_fits_filters", true);
	if (fleet->records > 0)
		return fleet_finish(fleet) < 0 ? error_set(error, -ENOMEM, "out of memory") : 0;
	damage = remarks_find(&fleet->report.notes, "input_damaged");
	if (damage)
		return error_set(error, -EINVAL, "%s", phrase_remarks(damage, 1).text);
	return error_set(
		error, -EINVAL,
		"no findings in %s%s: give the log of 'leakd watch --log-format json' or a "
		"report saved with --format json, plain or gzipped",
		paths[0], count > 1 ? " or the other files" : "");
}

int fleet_take_version(const struct report *all, const char *version, struct report *report,
		       struct error *error)
{
	CLEARED(texts) struct texts others = { 0 };
	struct phrase listed = { "" };

	/* With no time, nothing is taken to have stayed steady since it was last heard of. */
	*report = (struct report){ .time = NAN, .incomplete = all->incomplete };
	for (size_t i = 0; i < all->finding_count; i++) {
		const struct subject *subject = &all->findings[i].subject;
		struct finding *copy;

		if (!subject_has_version(subject, version)) {
			if (others.count < MOST_LISTED && (subject->image || subject->version))
				texts_add(&others, "%s", subject->image ?: subject->version);
			continue;
		}
		copy = report_add_finding(report);
		if (!copy || finding_copy(&all->findings[i], copy) < 0)
			return error_set(error, -ENOMEM, "out of memory");
	}
	if (report->finding_count > 0)
		return 0;
	for (size_t i = 0; i < others.count; i++)
		phrase_add(&listed, "%s%s", i ? ", " : "; among the others are ", others.items[i]);
	return error_set(error, -ENOENT, "nothing is recorded of version '%s'%s", version,
			 listed.text);
}
