/* A running HotSpot JVM's own structures, by the tables in which it describes them to debuggers. */
#pragma once

#include "lang/language.h"
#include "target/pages.h"

/* Each fact, with the names that versions have given it: a field, a type for its size, or an
 * option. A JVM that lacks one marked NEED cannot be read. */
/* clang-format off */
#define VM_FACTS(NEED, MAY)                                                                        \
	NEED(VERSION, "Abstract_VM_Version::_vm_major_version")                                    \
	NEED(FLAGS, "JVMFlag::flags")                                                              \
	NEED(FLAG_COUNT, "JVMFlag::numFlags")                                                      \
	NEED(FLAG_NAME, "JVMFlag::_name")                                                          \
	NEED(FLAG_ADDRESS, "JVMFlag::_addr")                                                       \
	NEED(FLAG_SIZE, "JVMFlag")                                                                 \
	MAY(NARROW_OOPS, "UseCompressedOops")                                                      \
	MAY(NARROW_CLASSES, "UseCompressedClassPointers")                                          \
	MAY(COMPACT_HEADERS, "UseCompactObjectHeaders")                                            \
	MAY(ALIGNMENT, "ObjectAlignmentInBytes")                                                   \
	MAY(USES_G1, "UseG1GC")                                                                    \
	MAY(USES_Z, "UseZGC")                                                                      \
	MAY(Z_GENERATIONS, "ZGenerational")                                                        \
	MAY(USES_SHENANDOAH, "UseShenandoahGC")                                                    \
	MAY(HEAP_LIMIT, "MaxHeapSize")                                                             \
	MAY(METASPACE_LIMIT, "MaxMetaspaceSize")                                                   \
	NEED(HEAP, "Universe::_collectedHeap")                                                     \
	NEED(HEAP_RANGE, "CollectedHeap::_reserved")                                               \
	NEED(COLLECTIONS, "CollectedHeap::_total_collections")                                     \
	NEED(COLLECTING, "CollectedHeap::_is_gc_active CollectedHeap::_is_stw_gc_active")          \
	NEED(COUNTERS, "PerfMemory::_prologue")                                                    \
	NEED(OOP_BASE, "Universe::_narrow_oop._base CompressedOops::_narrow_oop._base "            \
		       "CompressedOops::_base")                                                    \
	NEED(OOP_SHIFT, "Universe::_narrow_oop._shift CompressedOops::_narrow_oop._shift "         \
			"CompressedOops::_shift")                                                  \
	NEED(CLASS_BASE, "Universe::_narrow_klass._base CompressedKlassPointers::_base "           \
			 "CompressedKlassPointers::_narrow_klass._base")                           \
	NEED(CLASS_SHIFT, "Universe::_narrow_klass._shift CompressedKlassPointers::_shift "        \
			  "CompressedKlassPointers::_narrow_klass._shift")                         \
	MAY(HEADER_CLASS_SHIFT, "markWord::klass_shift")                                           \
	NEED(LOADERS, "ClassLoaderDataGraph::_head")                                               \
	NEED(LOADER_NEXT, "ClassLoaderData::_next")                                                \
	NEED(LOADER_OBJECT, "ClassLoaderData::_class_loader")                                      \
	NEED(LOADER_CLASSES, "ClassLoaderData::_klasses")                                          \
	NEED(CLASS_NEXT, "Klass::_next_link")                                                      \
	NEED(CLASS_NAME, "Klass::_name")                                                           \
	NEED(CLASS_SUPER, "Klass::_super")                                                         \
	NEED(CLASS_LAYOUT, "Klass::_layout_helper")                                                \
	NEED(CLASS_MIRROR, "Klass::_java_mirror")                                                  \
	NEED(CLASS_LOADER, "Klass::_class_loader_data")                                            \
	NEED(CLASS_VTABLE_WORDS, "Klass::_vtable_len")                                             \
	NEED(CLASS_ITABLE_WORDS, "InstanceKlass::_itable_len")                                     \
	NEED(CLASS_RUNS, "InstanceKlass::_nonstatic_oop_map_size")                                 \
	NEED(CLASS_STATICS, "InstanceKlass::_static_oop_field_count")                              \
	NEED(CLASS_POOL, "InstanceKlass::_constants")                                              \
	NEED(CLASS_FIELDS, "InstanceKlass::_fields InstanceKlass::_fieldinfo_stream")              \
	MAY(CLASS_FIELD_COUNT, "InstanceKlass::_java_fields_count")                                \
	MAY(CLASS_FILE, "InstanceKlass::_source_file_name_index")                                  \
	NEED(CLASS_SIZE, "InstanceKlass")                                                          \
	NEED(MIRROR_CLASS, "java_lang_Class::_klass_offset")                                       \
	NEED(MIRROR_WORDS, "java_lang_Class::_oop_size_offset")                                    \
	NEED(SYMBOL_LENGTH, "Symbol::_length")                                                     \
	NEED(SYMBOL_TEXT, "Symbol::_body")                                                         \
	NEED(POOL_CLASS, "ConstantPool::_pool_holder")                                             \
	NEED(POOL_CACHE, "ConstantPool::_cache")                                                   \
	MAY(POOL_FILE, "ConstantPool::_source_file_name_index")                                    \
	NEED(POOL_SIZE, "ConstantPool")                                                            \
	NEED(CACHE_CONSTANTS, "ConstantPoolCache::_resolved_references")                           \
	NEED(METHOD_BODY, "Method::_constMethod")                                                  \
	NEED(BODY_POOL, "ConstMethod::_constants")                                                 \
	NEED(BODY_NAME, "ConstMethod::_name_index")                                                \
	NEED(BODY_FLAGS, "ConstMethod::_flags ConstMethod::_flags._flags")                         \
	NEED(BODY_CODE_BYTES, "ConstMethod::_code_size")                                           \
	NEED(BODY_SIZE, "ConstMethod")                                                             \
	MAY(FIRST_THREAD, "Threads::_thread_list")                                                 \
	MAY(THREAD_NEXT, "JavaThread::_next")                                                      \
	MAY(THREADS, "ThreadsSMRSupport::_java_thread_list")                                       \
	MAY(THREADS_COUNT, "ThreadsList::_length")                                                 \
	MAY(THREADS_ITEMS, "ThreadsList::_threads")                                                \
	NEED(THREAD_OBJECT, "JavaThread::_threadObj")                                              \
	NEED(THREAD_ANCHOR, "JavaThread::_anchor")                                                 \
	NEED(THREAD_STACK, "JavaThread::_stack_base")                                              \
	NEED(THREAD_STACK_BYTES, "JavaThread::_stack_size")                                        \
	NEED(THREAD_HANDLES, "Thread::_active_handles JavaThread::_active_handles")                \
	NEED(ANCHOR_SP, "JavaFrameAnchor::_last_Java_sp")                                          \
	NEED(ANCHOR_FP, "JavaFrameAnchor::_last_Java_fp")                                          \
	NEED(ANCHOR_PC, "JavaFrameAnchor::_last_Java_pc")                                          \
	NEED(HANDLES_COUNT, "JNIHandleBlock::_top")                                                \
	NEED(HANDLES_NEXT, "JNIHandleBlock::_next")                                                \
	NEED(GLOBAL_HANDLES, "JNIHandles::_global_handles")                                        \
	NEED(CODE_HEAPS, "CodeCache::_heaps")                                                      \
	NEED(ARRAY_ITEMS, "GrowableArray<int>::_data")                                             \
	NEED(CODE_SPACE, "CodeHeap::_memory")                                                      \
	NEED(CODE_MAP, "CodeHeap::_segmap")                                                        \
	NEED(CODE_SEGMENT_SHIFT, "CodeHeap::_log2_segment_size")                                   \
	NEED(SPACE_LOW, "VirtualSpace::_low")                                                      \
	NEED(SPACE_HIGH, "VirtualSpace::_high")                                                    \
	NEED(BLOCK_SIZE, "HeapBlock")                                                              \
	NEED(BLOB_NAME, "CodeBlob::_name")                                                         \
	NEED(BLOB_FRAME_WORDS, "CodeBlob::_frame_size")                                            \
	MAY(BLOB_CODE, "CodeBlob::_code_begin")                                                    \
	MAY(BLOB_CODE_OFFSET, "CodeBlob::_code_offset")                                            \
	NEED(BLOB_DATA_OFFSET, "CodeBlob::_data_offset")                                           \
	MAY(BLOB_MUTABLE, "CodeBlob::_mutable_data")                                               \
	MAY(BLOB_RELOCATION_BYTES, "CodeBlob::_relocation_size")                                   \
	NEED(BLOB_METHOD, "CompiledMethod::_method nmethod::_method")                              \
	MAY(BLOB_IMMUTABLE, "nmethod::_immutable_data")                                            \
	NEED(BLOB_CALLS_OFFSET, "nmethod::_scopes_pcs_offset")                                     \
	NEED(BLOB_CALLS_END, "nmethod::_dependencies_offset nmethod::_scopes_data_offset")         \
	MAY(BLOB_SCOPES, "CompiledMethod::_scopes_data_begin")                                     \
	MAY(BLOB_METHODS_OFFSET, "nmethod::_metadata_offset")                                      \
	NEED(CALL_SIZE, "PcDesc")

#define VM_ENUMERATOR(name, ...) VM_##name,
enum vm_fact { VM_FACTS(VM_ENUMERATOR, VM_ENUMERATOR) VM_FACT_COUNT };
/* clang-format on */

#define VM_OLDEST_VERSION 11

struct vm {
	struct module *module;
	uint64_t bias;
	struct pages *pages;
	unsigned version; /* 0 until the JVM has started */
	bool has_continuations;
	struct vm_entry {
		uint64_t value; /* an offset, a variable's address, a size or a constant */
		uint8_t width;	/* of the field or variable; 0 if this JVM lacks it */
	} facts[VM_FACT_COUNT];
};

/* Reads through `pages`, which must outlive it. -EAGAIN until the JVM has started, and -ENOTSUP
 * for one that is too old or whose tables lack something. */
int vm_read_tables(const struct presence *presence, struct pages *pages, struct vm *vm);

static inline bool vm_has(const struct vm *vm, enum vm_fact fact)
{
	return vm->facts[fact].width != 0;
}

static inline uint64_t vm_fact(const struct vm *vm, enum vm_fact fact)
{
	return vm->facts[fact].value;
}

/* A field of the struct at `owner`, unsigned. 0 if it is missing or cannot be read. */
static inline uint64_t vm_field(const struct vm *vm, uint64_t owner, enum vm_fact fact)
{
	return pages_read_number(vm->pages, owner + vm_fact(vm, fact), vm->facts[fact].width);
}

static inline uint64_t vm_variable(const struct vm *vm, enum vm_fact fact)
{
	return vm_field(vm, 0, fact);
}

/* A string in the JVM's own file, which the process may never have touched; "" if there is none. */
const char *vm_string(const struct vm *vm, uint64_t address);

struct vm_text {
	char text[160];
};

struct vm_text vm_symbol(const struct vm *vm, uint64_t symbol); /* empty if it cannot be read */
struct vm_text vm_pool_symbol(const struct vm *vm, uint64_t pool, uint64_t index);
/* The next number of a compressed stream, which `address` then follows. */
uint32_t vm_next_number(const struct vm *vm, uint64_t *address);
