targets: $(BUILD)/tests/targets/cacher-imitation

# Static, so that no other test's probes are on its malloc: they would ask for every return trap.
$(BUILD)/tests/targets/cacher: TARGET_CFLAGS += -static

$(BUILD)/tests/targets/cacher-imitation: tests/targets/cacher.c tests/targets/target.h
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -DIMITATION -o $@ $<
