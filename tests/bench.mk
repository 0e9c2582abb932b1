# `make bench` takes about 12 minutes; BENCH="pair redis" chooses parts. See docs/performance.md.
.PHONY: bench
bench:
	@$(INSTALL_PACKAGES) build libraries test bench
	@$(MAKE) $(QUICKLY) $(BUILD)/leakd $(BUILD)/tests/bench/floor $(BUILD)/tests/targets/depot \
		$(BUILD)/tests/targets/quiz $(BUILD)/tests/bench/quiz-lsan
	@BUILD=$(BUILD) tests/bench/run.py $(BENCH)

$(BUILD)/tests/bench/quiz-lsan: tests/targets/quiz.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -fsanitize=leak -o $@ $<

$(BUILD)/tests/bench/floor: %: %.o $(BUILD)/libleakd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS) $(LDLIBS)
