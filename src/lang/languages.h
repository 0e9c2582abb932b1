/* The languages that leakd knows: a row for each folder here, naming its struct language. The
 * earlier of two in one process comes first in every answer. */
#pragma once

#define LANGUAGES(ROW)                                                                             \
	ROW(python_language)                                                                       \
	ROW(go_language)                                                                           \
	ROW(node_language)                                                                         \
	ROW(jvm_language)                                                                          \
	ROW(ruby_language)                                                                         \
	ROW(php_language)
