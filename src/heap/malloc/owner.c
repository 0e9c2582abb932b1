#include "heap/malloc/native.h"
#include "lang/cpython/holders/holders.h"

#include <string.h>

struct owners {
	struct image *image;
	pid_t pid;
	owner_pause pause;
	void *context;
	struct lengths lengths;
};

static const struct {
	const char *symbol, *blind_spot;
} managed_heaps[] = {
	{ "runtime.mallocgc",
	  "What holds objects inside the Go heap is not traced. The sites say where they were "
	  "made; a core file opened in viewcore or Delve shows who keeps them." },
	{ "_ZN2v87Isolate10GetCurrentEv",
	  "What holds objects inside the JavaScript heap, and so the buffers that they own, is not "
	  "traced. A heap snapshot (--heapsnapshot-signal) shows their retainers." },
	{ "JNI_CreateJavaVM", "What holds objects inside the Java heap is not traced. A heap dump "
			      "(jcmd PID GC.heap_dump) shows it." },
};

int owners_new(struct image *image, pid_t pid, owner_pause pause, void *context,
	       struct owners **owners)
{
	AUTO(reader_free) struct reader *reader = NULL;
	struct owners *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct owners){ image, pid, pause, context };
	if (reader_new(pid, pause, context, &reader) == 0)
		python_remember(image, reader, &made->lengths);
	*owners = made;
	return 0;
}

void owners_free(struct owners *owners)
{
	if (owners)
		table_clear(&owners->lengths.table);
	free(owners);
}

static int add_managed_heaps(const struct image *image, struct finding *finding)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);
	struct module_symbol symbol;
	int result = 0;

	for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++)
		for (size_t i = 0; result == 0 && mapping->module && mapping->executable &&
				   i < COUNT(managed_heaps);
		     i++)
			if (module_find_symbol(mapping->module, managed_heaps[i].symbol, &symbol) ==
			    0)
				result = texts_add(&finding->blind_spots, "%s",
						   managed_heaps[i].blind_spot);
	return result;
}

static int scan(struct owners *owners, const struct owner_block *blocks, size_t count,
		struct finding *finding)
{
	AUTO(reader_free) struct reader *reader = NULL;
	uint64_t containers[MOST_CONTAINERS] = { 0 };
	int result = reader_new(owners->pid, owners->pause, owners->context, &reader);

	result = result ?: image_refresh(owners->image);
	if (result < 0)
		return result;
	result = python_find(owners->image, reader, &owners->lengths, finding, containers);
	return result
		       ?: native_find(&(struct native_target){ owners->image, owners->pid, reader,
							       containers,
							       MIN(finding->holder_count,
								   MOST_CONTAINERS) },
				      blocks, count, finding);
}

int owners_find(struct owners *owners, const struct owner_block *blocks, size_t count,
		struct finding *finding)
{
	int result = scan(owners, blocks, count, finding);

	if (result == -ESRCH || result == -ENOENT)
		result = texts_add(&finding->blind_spots,
				   "The process ended before its memory could be scanned for "
				   "owners. End the trace sooner, with --duration.");
	else if (result < 0 && result != -ENOMEM)
		result = texts_add(&finding->blind_spots,
				   "Its memory could not be scanned for owners: %s.",
				   strerror(-result));
	return result ?: add_managed_heaps(owners->image, finding);
}
