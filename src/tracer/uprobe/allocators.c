#include "tracer/uprobe/allocators.h"

#define JEMALLOC (API_STANDARD | API_OPERATORS | API_JEMALLOC)
#define TCMALLOC (API_STANDARD | API_OPERATORS | API_TCMALLOC)
#define MIMALLOC (API_STANDARD | API_OPERATORS | API_MIMALLOC)
#define REPLACEMENT (API_STANDARD | API_OPERATORS)
/* From 3.13 it carries mimalloc, for objects alone, and only if asked. Its malloc is the usual one.
 */
#define CPYTHON "_PyRuntime"

const struct allocator allocators[] = {
	{ "jemalloc", "je_", { "je_malloc", "je_mallocx" }, "libjemalloc", JEMALLOC },
	{ "jemalloc", "_rjem_", { "_rjem_malloc", "_rjem_mallocx" }, "libjemalloc", JEMALLOC },
	{ "jemalloc",
	  "z",
	  { "je_malloc_with_usize" },
	  NULL,
	  API_REDIS,
	  .slow_free = "je_free_default" },
	{ "tcmalloc", "tc_", { "tc_malloc" }, "libtcmalloc", TCMALLOC },
	{ "mimalloc", "mi_", { "mi_free" }, "libmimalloc", MIMALLOC, .private_to = CPYTHON },

	{ "jemalloc", "", { "mallocx", "mallctl" }, "libjemalloc", JEMALLOC },
	{ "tcmalloc", "", { "tc_malloc", "TCMallocInternalMalloc" }, "libtcmalloc", REPLACEMENT },
	{ "glibc",
	  "",
	  { "_int_malloc", "__libc_mallopt" },
	  "libc",
	  API_STANDARD,
	  .is_libc = true,
	  .has_glibc_layout = true },
	{ "mimalloc", "", { "mi_free" }, "libmimalloc", REPLACEMENT, .private_to = CPYTHON },
	{ "musl",
	  "",
	  { "__dls3", "__libc_malloc_impl", "__simple_malloc" },
	  "",
	  API_STANDARD,
	  .is_libc = true },
	{ "malloc", "", { "malloc" }, NULL, REPLACEMENT, .is_unknown = true },
};
const size_t allocator_count = COUNT(allocators);

#define NONE POINT_NO_ARGUMENT
/* clang-format off */
#define ALLOCATE(size) { POINT_ALLOCATE, size, NONE, NONE }
#define ALLOCATE_ARRAY(count, size) { POINT_ALLOCATE, size, count, NONE }
#define ALLOCATE_INTO(block, size) { POINT_ALLOCATE_INTO, size, NONE, block }
#define RESIZE(block, size) { POINT_RESIZE, size, NONE, block }
#define RESIZE_ARRAY(block, count, size) { POINT_RESIZE, size, count, block }
#define FREE { POINT_FREE, NONE, NONE, 0 }
/* clang-format on */
#define RARE FUNCTION_ON_DEMAND
/* Even the nothrow forms run a handler that may throw, and catch what it throws. */
#define NEW (FUNCTION_THROWS | FUNCTION_ON_DEMAND)

/* Of two names for one address, the first is shown. A function that frees or resizes is on demand
 * only if its name is mangled, because any other may be reached through dlsym. */
const struct allocator_function allocator_functions[] = {
	{ "malloc", API_STANDARD, ALLOCATE(0) },
	{ "free free_sized free_aligned_sized", API_STANDARD, FREE },
	{ "calloc", API_STANDARD, ALLOCATE_ARRAY(0, 1) },
	{ "realloc", API_STANDARD, RESIZE(0, 1) },
	{ "aligned_alloc memalign", API_STANDARD, ALLOCATE(1) },
	{ "posix_memalign", API_STANDARD, ALLOCATE_INTO(0, 2) },
	{ "valloc pvalloc", API_STANDARD, ALLOCATE(0), RARE },
	/* The C libraries' own only call realloc and free. */
	{ "reallocarray", API_OPERATORS, RESIZE_ARRAY(0, 1, 2) },
	{ "cfree", API_OPERATORS, FREE },
	{ "_Znwm _Znam _ZnwmRKSt9nothrow_t _ZnamRKSt9nothrow_t _ZnwmSt11align_val_t "
	  "_ZnamSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t "
	  "_ZnamSt11align_val_tRKSt9nothrow_t",
	  API_OPERATORS, ALLOCATE(0), NEW },
	{ "_ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvRKSt9nothrow_t _ZdaPvRKSt9nothrow_t "
	  "_ZdlPvSt11align_val_t _ZdaPvSt11align_val_t _ZdlPvmSt11align_val_t "
	  "_ZdaPvmSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t "
	  "_ZdaPvSt11align_val_tRKSt9nothrow_t",
	  API_OPERATORS, FREE, RARE },

	/* Those with usize are Redis 8's, whose build inlines them into its own wrappers. */
	{ "mallocx malloc_with_usize", API_JEMALLOC, ALLOCATE(0) },
	{ "calloc_with_usize", API_JEMALLOC, ALLOCATE_ARRAY(0, 1) },
	{ "rallocx realloc_with_usize", API_JEMALLOC, RESIZE(0, 1) },
	{ "dallocx free_with_usize", API_JEMALLOC, FREE },
	{ "sdallocx", API_JEMALLOC | API_TCMALLOC, FREE },
	{ "malloc malloc_usable trymalloc trymalloc_usable calloc calloc_usable trycalloc "
	  "trycalloc_usable",
	  API_REDIS, ALLOCATE(0) },
	{ "calloc_num", API_REDIS, ALLOCATE_ARRAY(0, 1) },
	{ "realloc realloc_usable tryrealloc tryrealloc_usable "
	  "tryrealloc_usable_internal.lto_priv.0",
	  API_REDIS, RESIZE(0, 1) },
	{ "free", API_REDIS, FREE, .part = "zfree.part.0" },
	{ "free_usable", API_REDIS, FREE },

	{ "malloc_skip_new_handler", API_TCMALLOC, ALLOCATE(0), RARE },
	{ "new new_nothrow new_aligned new_aligned_nothrow", API_TCMALLOC | API_MIMALLOC,
	  ALLOCATE(0), NEW },
	{ "newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow", API_TCMALLOC,
	  ALLOCATE(0), NEW },
	{ "delete delete_sized delete_nothrow delete_aligned delete_sized_aligned "
	  "delete_aligned_nothrow deletearray deletearray_sized deletearray_nothrow "
	  "deletearray_aligned deletearray_sized_aligned deletearray_aligned_nothrow",
	  API_TCMALLOC, FREE },

	/* mi_heap_malloc and its like are left out: mi_heap_destroy frees their blocks unseen. */
	{ "malloc_small zalloc zalloc_small malloc_aligned malloc_aligned_at zalloc_aligned "
	  "zalloc_aligned_at",
	  API_MIMALLOC, ALLOCATE(0), RARE },
	{ "mallocn calloc_aligned calloc_aligned_at", API_MIMALLOC, ALLOCATE_ARRAY(0, 1), RARE },
	{ "new_n", API_MIMALLOC, ALLOCATE_ARRAY(0, 1), NEW },
	/* These give the old block to mi_free, so a call that goes unseen leaves no false leak. */
	{ "reallocf rezalloc realloc_aligned realloc_aligned_at rezalloc_aligned", API_MIMALLOC,
	  RESIZE(0, 1), RARE },
	{ "reallocn recalloc recalloc_aligned", API_MIMALLOC, RESIZE_ARRAY(0, 1, 2), RARE },
	{ "free_size free_aligned free_size_aligned", API_MIMALLOC, FREE },
};
const size_t allocator_function_count = COUNT(allocator_functions);
