/* Finishes a graph whose walk is over. */
#pragma once

#include "heap/graph.h"

/* A weak map's entry, by spots. */
struct entry {
	uint32_t key, value;
	uint32_t type; /* of the value; NO_TYPE once it has been followed */
};

#define NO_TYPE UINT32_MAX

/* Turns the spots in edges and roots into nodes, and gives each live key an edge to its value. It
 * spoils `entries`, and ends the use of the marks for anything but addresses. */
int graph_number(struct graph *graph, struct entry *entries, size_t count);
