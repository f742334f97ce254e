// What the parts of the simulator share.
#pragma once
#include <cstdio>
#include <cstdlib>

// Stops the test at anything that a real card would refuse, or would get wrong.
#define REQUIRE(condition) \
    ((condition) ? void() : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

// Checks that the calling thread has a context, and that these bytes lie within one allocation.
void require_memory(const void* start, size_t bytes);

// Runs a grid of one kernel, whose entry point takes the launch's arguments.
void run_grid(void (*kernel)(void**), void** arguments, unsigned across, unsigned down, unsigned threads);
