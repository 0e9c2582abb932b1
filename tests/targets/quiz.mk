$(BUILD)/tests/targets/quiz: | $(BUILD)/tests/targets/quiz-static

$(BUILD)/tests/targets/quiz-static: tests/targets/quiz.c tests/targets/target.h
	@mkdir -p $(@D)
	$(CC) $(TARGET_CFLAGS) -static -o $@ $< -pthread
