# `make test-runtimes RUNTIMES=FOLDER` runs the runtimes' end-to-end tests again for each
# installation in that folder: any FOLDER/*/bin/python3, go, node, java, ruby or php.
.PHONY: test-runtimes
test-runtimes: $(addprefix $(BUILD)/tests/e2e/runtime_,python python2 go heaps) \
	$(BUILD)/tests/e2e/heap_python $(BUILD)/tests/e2e/heap_go $(BUILD)/leakd targets \
	$(BUILD)/tests/e2e/heap_node $(BUILD)/tests/e2e/heap_java $(BUILD)/tests/e2e/runtime_scripts
	@BUILD=$(BUILD) MAKE='$(MAKE)' tests/runtimes/run '$(RUNTIMES)' | tests/count
