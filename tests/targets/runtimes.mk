# Programs for the runtimes' tests. The Go one is built as releases are, as small tools are, and
# with C in it.
GO ?= go
GO_SERVICES := $(addprefix $(BUILD)/tests/targets/go_service_,stripped unprofiled cgo)
GO_SERVICE_stripped = CGO_ENABLED=0 $(GO) build -trimpath -ldflags='-s -w'
GO_SERVICE_unprofiled = CGO_ENABLED=0 $(GO) build -tags unprofiled -ldflags=-s
GO_SERVICE_cgo = CGO_ENABLED=1 CC='$(CC)' $(GO) build -buildmode=pie

GO_HOLDERS := $(addprefix $(BUILD)/tests/targets/go_holders,_debug _stripped)
GO_HOLDERS_debug = -buildmode=pie
GO_HOLDERS_stripped = -ldflags='-s -w'

targets: $(GO_SERVICES) $(GO_HOLDERS) $(patsubst %.java,$(BUILD)/%.class,$(wildcard tests/targets/*.java))

$(GO_SERVICES): $(BUILD)/tests/targets/go_service_%: \
		$(wildcard $(addprefix tests/targets/go_service/,*.go */*.go go.mod))
	cd tests/targets/go_service && $(GO_SERVICE_$*) -buildvcs=false -o $(abspath $@)

$(GO_HOLDERS): $(BUILD)/tests/targets/go_holders_%: $(wildcard tests/targets/go_holders/*)
	cd tests/targets/go_holders && \
		CGO_ENABLED=0 $(GO) build $(GO_HOLDERS_$*) -buildvcs=false -o $(abspath $@)

$(BUILD)/tests/targets/%.class: tests/targets/%.java
	javac --release 11 -d $(@D) $<

$(BUILD)/tests/targets/JavaHeap.class: | $(BUILD)/tests/targets/libjava_native.so

$(BUILD)/tests/targets/libjava_native.so: tests/targets/java_native/library.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -shared -fPIC -o $@ $<
