#include "judge/sites/sites.h"

int sites_judge(const struct evidence *evidence, const struct growth *growth,
		struct finding *finding, struct cause *cause)
{
	(void)evidence, (void)growth, (void)finding, (void)cause;
	return -ENOSYS;
}
