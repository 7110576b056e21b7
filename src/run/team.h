/* The processes that share one run. The library knows only how to send and receive bytes; mcxcl-mpi
 * supplies that with MPI. Every rank makes the same calls in the same order, so whoever sets up a
 * team must end all its ranks when one of them meets an error. */
#ifndef TURBID_RUN_TEAM_H
#define TURBID_RUN_TEAM_H

#include "run/harvest.h"

/* The most that one call sends, so that no count comes near 2^31 however large the tally. */
enum { TEAM_MESSAGE_BYTES = 1 << 20 };

/* A process on its own is a team of size 1, and needs no functions. */
typedef struct {
    int rank, size;
    int node_rank, node_size; /* among the ranks on this machine */
    int cores;                /* this rank's part of the cores that it may use; 0: all */
    void (*send)(void *link, int rank, const void *data, size_t bytes);
    void (*receive)(void *link, int rank, void *data, size_t bytes);
    void (*assemble)(void *link); /* called first in every run; it may change the fields above */
    void *link;
} Team;

/* Gives every rank the bytes of rank 0. */
void team_broadcast(const Team *team, void *data, size_t bytes);
/* Gives every rank the bytes of them all, in the order of the ranks. Free the result. */
void *team_gather(const Team *team, const void *data, size_t bytes, size_t *total, Log *log);
/* Gives every rank the union of their sets. */
bool team_unite(const Team *team, RangeSet *set, Log *log);
/* Adds all the ranks' harvests into that of rank 0. The others are left with partial sums. */
bool team_sum(const Team *team, const Simulation *simulation, Harvest *harvest, Log *log);

#endif
