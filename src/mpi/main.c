/* mcxcl-mpi: the command, whose run the ranks of an MPI job share. */
#include "api/context.h"
#include "base/system.h"
#include "cli/cli.h"
#include "cli/flags.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    turbid_context *context;
    int rank, size;
    char host[MPI_MAX_PROCESSOR_NAME];
    int roll_calls;
} Link;

/* MPI's own errors end the job, as its default error handler does. */
static void send_bytes(void *link, int rank, const void *data, size_t bytes) {
    (void)link;
    MPI_Send(data, (int)bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
}

static void receive_bytes(void *link, int rank, void *data, size_t bytes) {
    (void)link;
    MPI_Recv(data, (int)bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void say(const Link *link, const char *text) {
    (void)fprintf(stderr, "mcxcl-mpi: rank %d on %s: %s\n", link->rank, link->host, text);
}

static void pass_on_warning(void *link, turbid_level level, const char *text) {
    if (level == TURBID_WARNING)
        say(link, text);
}

/* Every rank comes here twice: when it has a simulation and when it starts to run, or else when it
 * leaves. So no rank waits for one that was given another task. */
enum { ROLL_CALLS = 2 };

static int count_runners(Link *link, int running) {
    int runners = 0;
    MPI_Allreduce(&running, &runners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    link->roll_calls++;
    return runners;
}

/* Ranks that were not bound to cores of their own divide the ones they share. */
static int share_of_cores(MPI_Comm node, const Ranks *ranks) {
    uint64_t own = affinity_hash();
    int sharers = 0;
    for (int rank = 0; rank < ranks->node_size; rank++) {
        uint64_t other = own;
        MPI_Bcast(&other, 1, MPI_UINT64_T, rank, node);
        sharers += own == other;
    }
    if (sharers < 2)
        return 0;
    return usable_cores() > sharers ? usable_cores() / sharers : 1;
}

static void assemble(void *argument) {
    Link *link = argument;
    if (link->roll_calls == ROLL_CALLS)
        return;
    int runners = count_runners(link, 1);
    Ranks *ranks = &link->context->ranks;
    if (runners == 1 && link->rank == 0 && ranks->size == 1)
        return; /* a task that the followers leave to rank 0, such as --selftest */
    if (runners < link->size) {
        say(link, "not every rank was given a simulation to run");
        MPI_Abort(MPI_COMM_WORLD, TURBID_BAD_INPUT);
    }
    if (link->roll_calls > 1)
        return;
    ranks->rank = link->rank;
    ranks->size = link->size;
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, link->rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &ranks->node_rank);
    MPI_Comm_size(node, &ranks->node_size);
    ranks->cores = share_of_cores(node, ranks);
    MPI_Comm_free(&node);
    /* Warnings about the input are rank 0's to give. From here on they concern this rank alone. */
    if (link->rank > 0)
        turbid_on_message(link->context, pass_on_warning, link);
}

static int run_command(int argc, char **argv, Link *link) {
    link->context = turbid_context_new();
    if (!link->context) {
        say(link, "not enough memory");
        return TURBID_NO_MEMORY;
    }
    Ranks *ranks = &link->context->ranks;
    ranks->send = send_bytes;
    ranks->receive = receive_bytes;
    ranks->assemble = assemble;
    ranks->link = link;
    int status = cli_main(argc, argv, link->context, link->rank > 0);
    turbid_context_free(link->context);
    return status;
}

int main(int argc, char **argv) {
    int threading = 0, length = 0;
    Link link = {0};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &link.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &link.size);
    MPI_Get_processor_name(link.host, &length);
    int status = run_command(argc, argv, &link);
    /* The others may be waiting for this rank, so an error ends them all. A stop by a signal is no
     * error: they all take part in it. */
    if (status != 0 && status != EXIT_STOPPED && link.size > 1) {
        say(&link, "failed, which ends the job");
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    while (link.roll_calls < ROLL_CALLS)
        count_runners(&link, 0);
    MPI_Finalize();
    return status;
}
