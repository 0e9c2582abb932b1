# families.c, linked with each kind of allocator that cannot be preloaded.
MUSL_CC ?= musl-gcc
FAMILIES := $(BUILD)/tests/targets/families
FAMILIES_BUILDS := $(addprefix $(FAMILIES)-,static stripped musl musl-static jemalloc prefixed)
FAMILIES_JEMALLOC = $(shell $(CC) -print-file-name=libjemalloc_pic.a)
FAMILIES_RENAMED := malloc calloc realloc free aligned_alloc memalign posix_memalign valloc \
	mallocx rallocx dallocx sdallocx mallctl malloc_usable_size

targets: families-targets
.PHONY: families-targets
families-targets: $(FAMILIES) $(FAMILIES_BUILDS) $(FAMILIES)-operators \
	$(BUILD)/tests/targets/inliner-stripped

$(FAMILIES_BUILDS): FAMILIES_CC = $(CC)
$(FAMILIES)-musl $(FAMILIES)-musl-static: FAMILIES_CC = $(MUSL_CC)
$(FAMILIES)-static $(FAMILIES)-musl-static: FAMILIES_FLAGS := -static -DSTATIC
$(FAMILIES)-stripped: FAMILIES_FLAGS := -static -DSTATIC -s
$(FAMILIES)-jemalloc: FAMILIES_FLAGS = $(FAMILIES_JEMALLOC) -lm
$(FAMILIES)-prefixed: FAMILIES_FLAGS := -DPREFIXED $(FAMILIES)-prefixed.a -lm
$(FAMILIES)-prefixed: $(FAMILIES)-prefixed.a

$(FAMILIES_BUILDS): tests/targets/families.c tests/targets/target.h
	@mkdir -p $(@D)
	$(FAMILIES_CC) $(TARGET_CFLAGS) -o $@ $< $(FAMILIES_FLAGS)

# jemalloc under the names that Rust programs give it.
$(FAMILIES)-prefixed.a:
	@mkdir -p $(@D)
	$(shell $(CC) -print-prog-name=objcopy) --strip-debug \
		$(foreach name,$(FAMILIES_RENAMED),--redefine-sym $(name)=_rjem_$(name)) \
		$(FAMILIES_JEMALLOC) $@

$(FAMILIES)-operators: tests/targets/families/operators.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(TARGET_CFLAGS) -o $@ $<

# As Redis is packaged: its public functions keep their names, and the rest lose them.
$(BUILD)/tests/targets/inliner-stripped: $(BUILD)/tests/targets/inliner
	$(shell $(CC) -print-prog-name=objcopy) -N je_free_default -N zfree.part.0 $< $@
