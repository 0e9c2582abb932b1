$(BUILD)/tests/targets/swapper: | $(addprefix $(BUILD)/tests/targets/swapper-,one.so two.so)

$(BUILD)/tests/targets/swapper-%.so: tests/targets/swapper/library.c
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -DKEEP=keep_by_$* -shared -fPIC -o $@ $<
