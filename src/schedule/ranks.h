/* The processes that share one run. The library knows only how to send and receive bytes; mcxcl-mpi
 * supplies that with MPI. Every rank makes the same calls in the same order, so the program must
 * end all the ranks when one of them meets an error. */
#ifndef TURBID_SCHEDULE_RANKS_H
#define TURBID_SCHEDULE_RANKS_H

#include "result/accumulator.h"

/* The most that one call sends, so that no count comes near 2^31 however large the tally. */
enum { RANKS_MESSAGE_BYTES = 1 << 20 };

/* A process on its own has size 1, and needs no functions. */
typedef struct {
    int rank, size;
    int node_rank, node_size; /* among the ranks on this machine */
    int cores;                /* this rank's part of the cores that it may use; 0: all */
    void (*send)(void *link, int rank, const void *data, size_t bytes);
    void (*receive)(void *link, int rank, void *data, size_t bytes);
    void (*assemble)(
        void *link); /* before each simulation and run; it may change the fields above */
    void *link;
} Ranks;

/* Gives every rank the bytes of rank 0. */
void ranks_broadcast(const Ranks *ranks, void *data, size_t bytes);
/* Gives every rank the bytes of them all, in the order of the ranks. Free the result. */
void *ranks_gather(const Ranks *ranks, const void *data, size_t bytes, size_t *total, Log *log);
/* Gives every rank the union of their sets. */
bool ranks_unite(const Ranks *ranks, RangeSet *set, Log *log);
/* Adds all the ranks' accumulators into that of rank 0. The others are left with partial sums. */
bool ranks_sum(const Ranks *ranks, const Simulation *simulation, Accumulator *accumulator,
               Log *log);

#endif
