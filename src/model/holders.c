/* Goes down the tree for as long as a few named steps hold what matters, and stops at the container
 * or the head of the chain: that is where the fix is made. */
#include "model/holders.h"

#include <math.h>
#include <string.h>

#define MOST_HOLDERS 25
#define LEAST_SHARE 0.01	 /* of the heap or its growth, for a holder */
#define LEAST_UNNAMED_SHARE 0.25 /* for objects that only native code or a handle holds */
#define LEAST_PART 0.1		 /* of a branch, for a step down from it */
#define ENOUGH_OF_PARTS 0.7	 /* the steps down must hold this much together */
#define NEARLY_ALL 0.9
#define FEW_OBJECTS 16	      /* more are a container's items, not things to name one by one */
#define LEAST_TRAIL_PART 0.25 /* of a branch, for the example to go on */
#define TRAIL_ENDS 3	      /* steps at each, in a long one */
#define LARGE_ITEM (64 * KIB) /* is a container itself */
#define SMALL_ITEM (4 * KIB)
#define LONGEST_PLAIN_PATH 60
#define LONGEST_PATH 160

struct choice {
	const struct census *census;
	enum ranking ranking;
	struct candidate {
		const struct branch *branch;
		double worth;
		bool is_doubtful;
	} * candidates;
	size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_CHILD(child, census, of)                                                          \
	for (const struct branch *child = (of) + 1;                                                \
	     child < (census)->tree + (census)->branch_count; child++)                             \
		if (child->parent == (of) - (census)->tree + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct branch *parent_of(const struct census *census, const struct branch *branch)
{
	return branch->parent ? &census->tree[branch->parent - 1] : NULL;
}

static void print_step(FILE *out, const struct branch *branch, const struct branch *parent)
{
	bool is_first = !parent || (parent->step == STEP_SCOPE && !parent->name);
	const char *name = branch->name ?: "";

	if (branch->step == STEP_ELEMENT && parent && parent->step == STEP_RUNTIME)
		fprintf(out, "<%s>", branch->type ?: "?");
	else if (branch->step == STEP_ELEMENT)
		fprintf(out, "%s[…]", is_first && parent ? parent->place ?: "" : "");
	else
		fprintf(out, "%s%s", is_first || name[0] == '[' ? "" : ".", name);
}

static char *join_steps(const struct branch *const *steps, size_t count, size_t left_out)
{
	size_t size, gap = (count - left_out) / 2;
	char *path = NULL;
	FILE *out = open_memstream(&path, &size);

	if (!out)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (i < gap || i >= gap + left_out)
			print_step(out, steps[i], i ? steps[i - 1] : NULL);
		else if (i == gap)
			fputs(" … ", out);
	}
	fclose(out);
	return path;
}

char *branch_path(const struct census *census, const struct branch *branch)
{
	const struct branch *steps[CENSUS_MOST_DEPTH];
	size_t first = COUNT(steps);

	for (; branch && first > 0; branch = parent_of(census, branch))
		steps[--first] = branch;
	for (size_t count = COUNT(steps) - first, left_out = 0;; left_out++) {
		char *path = join_steps(steps + first, count, left_out);

		if (!path || strlen(path) <= LONGEST_PATH || left_out + 2 >= count)
			return path;
		free(path);
	}
}

const char *type_short_name(const char *type)
{
	const char *last = type ? strrchr(type, '.') : NULL;

	if (!last || last == strchr(type, '.') || type + strcspn(type, " ([{<*/") < last)
		return type ?: "?";
	return last + 1;
}

static double worth(const struct choice *choice, const struct branch *branch)
{
	return choice->ranking == BY_GROWTH ? branch->bytes_per_second : (double)branch->bytes;
}

static double retained(const struct choice *choice, const struct branch *branch)
{
	return worth(choice, branch) - (choice->ranking == BY_GROWTH
						? branch->shared_bytes_per_second
						: (double)branch->shared_bytes);
}

/* Whether it is large, or grows, by the number of its objects rather than by their size. */
static bool is_many(const struct choice *choice, const struct branch *branch)
{
	if (choice->ranking == BY_SIZE)
		return branch->count > FEW_OBJECTS;
	return branch->count > 1 && branch->items_per_second * (double)branch->bytes >
					    branch->bytes_per_second * (double)branch->count / 4;
}

static bool is_part(const struct choice *choice, const struct branch *whole,
		    const struct branch *child)
{
	return worth(choice, child) >= LEAST_PART * worth(choice, whole) && !is_many(choice, child);
}

/* A list that is linked both ways is half under its head and half under its tail, and neither
 * retains any of it. The list does. But one step that leads to nearly all is always taken. */
static bool is_better_in_parts(const struct choice *choice, const struct branch *branch)
{
	double all = 0, kept = 0, most = 0;

	FOR_EACH_CHILD (child, choice->census, branch) {
		if (is_part(choice, branch, child)) {
			all += worth(choice, child);
			kept += retained(choice, child);
			most = fmax(most, worth(choice, child));
		}
	}
	return !is_many(choice, branch) && all >= ENOUGH_OF_PARTS * worth(choice, branch) &&
	       (kept >= ENOUGH_OF_PARTS * retained(choice, branch) ||
		most >= NEARLY_ALL * worth(choice, branch));
}

static int choose(struct choice *choice, const struct branch *branch, double least)
{
	bool is_heading = branch->step == STEP_SCOPE || branch->step == STEP_RUNTIME;

	if (!is_heading && worth(choice, branch) < least)
		return 0;
	if (is_heading || is_better_in_parts(choice, branch)) {
		size_t before = choice->count;

		FOR_EACH_CHILD (child, choice->census, branch)
			if ((is_heading || is_part(choice, branch, child)) &&
			    choose(choice, child, least) < 0)
				return -ENOMEM;
		if (is_heading || choice->count > before)
			return 0;
	}
	return ARRAY_PUSH(choice->candidates, choice->count,
			  { branch, worth(choice, branch),
			    choice->ranking == BY_GROWTH && branch->unsteady });
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return keys_compare((double[]){ !a->is_doubtful, a->worth },
			    (double[]){ !b->is_doubtful, b->worth }, 2);
}

/* A branch also grows when it takes objects over from another, which adds nothing to the heap. So
 * the heap's growth is handed out: first for what steady risers retain, and last to the others. */
static void share_out(struct choice *choice, double growth)
{
	for (size_t i = 0; i < choice->count; i++)
		choice->candidates[i].worth = 0;
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < choice->count; i++) {
			struct candidate *candidate = &choice->candidates[i];
			double claim = worth(choice, candidate->branch);

			if (candidate->is_doubtful != (round == 2))
				continue;
			if (round == 0)
				claim = fmin(claim, retained(choice, candidate->branch));
			claim = fmax(0, fmin(claim - candidate->worth, growth));
			candidate->worth += claim;
			growth -= claim;
		}
	}
	for (size_t i = 0; i < choice->count; i++)
		choice->candidates[i].is_doubtful = false;
}

static const struct branch *heaviest_child(const struct choice *choice, const struct branch *branch)
{
	const struct branch *best = NULL;

	FOR_EACH_CHILD (child, choice->census, branch)
		if (!best || worth(choice, child) > worth(choice, best))
			best = child;
	return best && worth(choice, best) >= LEAST_TRAIL_PART * worth(choice, branch) ? best
										       : NULL;
}

static bool is_within(const struct census *census, const struct branch *branch,
		      const struct branch *top)
{
	while (branch && branch > top)
		branch = parent_of(census, branch);
	return branch == top;
}

/* The links of a chain lie in several branches: its head's, and one for each way along it. */
static int set_contents(const struct choice *choice, const struct branch *top,
			struct holder *holder)
{
	const struct census *census = choice->census;
	const struct branch *item = top;

	while (item && !is_many(choice, item))
		item = heaviest_child(choice, item);
	for (const struct branch *next = item; next && item->bytes / item->count >= LARGE_ITEM;
	     next = heaviest_child(choice, next))
		if (next->count > item->count && is_many(choice, next))
			item = next;
	if (!item || !item->type)
		return 0;
	for (const struct branch *next = top; next < census->tree + census->branch_count; next++) {
		if (next == item || (item->repeats && text_equal(next->type, item->type) &&
				     is_within(census, next, top))) {
			holder->count += next->count;
			holder->items_per_second += next->items_per_second;
		}
	}
	holder->item_bytes = item->bytes / item->count;
	holder->contents = strdup(item->type);
	return holder->contents ? 0 : -ENOMEM;
}

/* The elements of a small item's field are too fine to help. */
static bool ends_trail(const struct choice *choice, const struct branch *branch,
		       const struct branch *next)
{
	return !next ||
	       (next->step == STEP_ELEMENT && branch->step == STEP_FIELD && !branch->repeats &&
		is_many(choice, branch) && branch->bytes / branch->count < SMALL_ITEM);
}

static int set_trail(const struct choice *choice, const struct branch *branch,
		     struct holder *holder)
{
	const struct branch *steps[CENSUS_MOST_DEPTH] = { branch };
	size_t size, count = 1;
	FILE *out;

	for (const struct branch *next; count < COUNT(steps); steps[count++] = branch = next) {
		next = heaviest_child(choice, branch);
		if (count > 1 ? ends_trail(choice, branch, next) : !next)
			break;
	}
	if (count == 1)
		return 0;
	out = open_memstream(&holder->trail, &size);
	if (!out)
		return -ENOMEM;
	for (size_t i = 1; i < count; i++) {
		if (i > TRAIL_ENDS && i + TRAIL_ENDS < count)
			fputs(i == TRAIL_ENDS + 1 ? "… → " : "", out);
		else if (steps[i]->step == STEP_ELEMENT)
			fputs("[…] → ", out);
		else
			fprintf(out, "%s%s%s → ", type_short_name(steps[i - 1]->type),
				steps[i]->name && steps[i]->name[0] == '[' ? "" : ".",
				steps[i]->name ?: "?");
	}
	fputs(type_short_name(branch->type), out);
	return fclose(out) == 0 ? 0 : -ENOMEM;
}

/* A long path starts at some variable of a framework. Its last field is where the fix is made. */
static int set_name(const struct census *census, const struct branch *branch, struct holder *holder)
{
	const struct branch *owner;

	while (branch->step == STEP_ELEMENT && branch->parent)
		branch = parent_of(census, branch);
	owner = parent_of(census, branch);
	if (strlen(holder->path) <= LONGEST_PLAIN_PATH || !owner || !owner->type || !branch->name)
		return 0;
	holder->name = text_format("%s.%s", type_short_name(owner->type), branch->name);
	return holder->name ? 0 : -ENOMEM;
}

/* What leads to a shared object is some item's field. The container is the thing to name. */
static const struct branch *rival_of(const struct choice *choice, const struct branch *branch)
{
	const struct choice by_size = { choice->census, BY_SIZE };
	const struct branch *rival = &choice->census->tree[branch->rival - 1], *named = rival;

	for (const struct branch *above; (above = parent_of(choice->census, rival)); rival = above)
		if ((is_many(&by_size, rival) || rival->step == STEP_ELEMENT) && above->type &&
		    !is_within(choice->census, branch, above))
			named = above;
	return named->type && rival->step != STEP_RUNTIME ? named : NULL;
}

static uint64_t key_of(const struct census *census, const struct branch *branch)
{
	return branch ? branch_key(key_of(census, parent_of(census, branch)), branch) : 0;
}

static int add_holder(const struct choice *choice, const struct candidate *candidate,
		      struct finding *finding)
{
	const struct branch *branch = candidate->branch, *top = branch;
	const struct branch *rival = branch->rival ? rival_of(choice, branch) : NULL;
	struct holder *holder = ARRAY_APPEND(finding->holders, finding->holder_count);
	const char *place = NULL;

	if (!holder)
		return -ENOMEM;
	for (const struct branch *next = branch; next; next = parent_of(choice->census, next)) {
		place = next->place ?: place;
		top = next;
	}
	*holder = (struct holder){
		.path = branch_path(choice->census, branch),
		.type = strdup(branch->type ?: "?"),
		.place = place ? strdup(place) : NULL,
		.root = top->step == STEP_SCOPE ? STEP_ROOT : top->step,
		.made_by = branch->made_by ? strdup(branch->made_by) : NULL,
		.made_at = branch->made_at ? strdup(branch->made_at) : NULL,
		.key = key_of(choice->census, branch),
		.address = branch->address,
		.bytes = branch->bytes,
		.shared_bytes = branch->shared_bytes,
		.shared_with = rival ? branch_path(choice->census, rival) : NULL,
		.bytes_per_second = choice->ranking == BY_GROWTH ? candidate->worth : 0,
	};
	if (!holder->path || !holder->type || set_contents(choice, branch, holder) < 0)
		return -ENOMEM;
	return set_trail(choice, branch, holder) ?: set_name(choice->census, branch, holder);
}

static void choice_clear(struct choice *choice)
{
	free(choice->candidates);
}

int finding_add_holders(struct finding *finding, enum ranking ranking)
{
	const struct census *census = &finding->heap;
	CLEARED(choice) struct choice choice = { census, ranking };
	double total =
		ranking == BY_GROWTH ? census->live_bytes_per_second : (double)census->live_bytes;
	int result = 0;

	for (size_t i = 0; total > 0 && i < census->branch_count; i++)
		if (!census->tree[i].parent &&
		    choose(&choice, &census->tree[i],
			   total * (census->tree[i].step == STEP_RUNTIME ? LEAST_UNNAMED_SHARE
									 : LEAST_SHARE)) < 0)
			return -ENOMEM;
	if (choice.count == 0)
		return 0;
	qsort(choice.candidates, choice.count, sizeof(*choice.candidates), compare_candidates);
	if (ranking == BY_GROWTH) {
		share_out(&choice, total);
		qsort(choice.candidates, choice.count, sizeof(*choice.candidates),
		      compare_candidates);
	}
	for (size_t i = 0; result == 0 && i < MIN(choice.count, MOST_HOLDERS) &&
			   choice.candidates[i].worth >= LEAST_SHARE * total;
	     i++)
		result = add_holder(&choice, &choice.candidates[i], finding);
	return result;
}
