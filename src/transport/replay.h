/* Replay on one transport. Photons are first traced without a volume, which tells the detector,
 * weight and time of each. Those that count are then launched again to leave their deposits.
 * Both passes happen behind the transport's own calls, so devices, ranks, shards and checkpoints
 * divide a replay as they do any run, and a photon is always repeated on the device that traced it.
 *
 * The simulation's photons are its saved ones if it has any, otherwise a whole baseline. In the
 * tally, the readings and the detected photons are those of the replayed photons alone, so
 * READING_WEIGHT is the sum that normalises the volume. */
#ifndef TURBID_TRANSPORT_REPLAY_H
#define TURBID_TRANSPORT_REPLAY_H

#include "transport/transport.h"

typedef struct Replay Replay;

/* True with saved photons, or with an output type that only a replay can give. */
bool replay_wanted(const Simulation *simulation);

/* These take the place of the transport's functions of the same names. replay_run refuses with
 * TURBID_BAD_INPUT if a photon strays from its saved record, or if one is missing. */
Replay *replay_load(Transport *transport, const Simulation *simulation, const Problem *problem,
                    Log *log);
bool replay_run(Replay *replay, PhotonRange range, TransportProgress *progress, void *user,
                uint64_t *done, Log *log);
Tally *replay_collect(Replay *replay, Log *log);
TransportReport replay_report(const Replay *replay);
void replay_free(Replay *replay);

#endif
