/* MCX's built-in benchmarks. Each is a set of changes to one document. */
#ifndef TURBID_COMPAT_BENCHMARKS_H
#define TURBID_COMPAT_BENCHMARKS_H

typedef struct {
    const char *name, *changes;
} Benchmark;

extern const char BENCHMARK_COMMON[];
/* Ends with a NULL name. */
extern const Benchmark BENCHMARKS[];

#endif
