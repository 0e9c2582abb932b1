# `make` builds build/leakd and installs nothing. The README lists the other targets.
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config

LIBRARIES := libbpf libdw libelf zlib liblzma capstone sqlite3 libevent jansson inih ncursesw libseccomp
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)

# Expanded late: `make demo` and `make test` run before the libraries are installed.
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := $(patsubst -I%,-isystem %, \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))))$(LIBRARY_CFLAGS)
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -Isrc -Iinclude -isystem $(BUILD)/bpf \
	$(LIBRARY_CFLAGS) $(WARNINGS)
PROJECT_LIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lcsv -lunistring -lm -pthread
BPF_CFLAGS = -target bpf -mcpu=v2 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux \
	-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)

SOURCES := $(sort $(shell find src -name "*.c"))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
CLI_OBJECTS := $(filter $(BUILD)/src/cli/%,$(OBJECTS))
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))
SKELETONS := $(BPF_OBJECTS:.bpf.o=.skel.h)

INSTALL_PACKAGES := packaging/scripts/install-packages
# For a second make: quiet, and on every processor unless the caller chose how many.
QUICKLY = -s --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/leakd

$(BUILD)/leakd: $(CLI_OBJECTS) $(BUILD)/libleakd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS) $(LDLIBS)

$(BUILD)/libleakd.a: $(filter-out $(CLI_OBJECTS),$(OBJECTS))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/src/%.o: src/%.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

clean:
	$(RM) -r $(BUILD)

include packaging/packaging.mk tests/tests.mk
-include $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d)
