#include "harness.h"

#include "../unit/from_json.h"
#include "base/file.h"
#include "base/text.h"
#include "input/load.h"
#include "input/stored.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t __wrap_physical_memory(void) { return 1 << 22; }

int __real_access(const char *path, int mode);
int __wrap_access(const char *path, int mode) {
    return strchr(path, '/') || strcmp(path, "-") == 0 ? -1 : __real_access(path, mode);
}

static void require(bool truth, const char *otherwise) {
    if (!truth) {
        (void)fprintf(stderr, "%s\n", otherwise);
        abort();
    }
}

static void require_round_trip(const Simulation *simulation) {
    Log log = {0};
    char *dump = simulation_to_json(simulation, &log);
    require(dump != NULL, log.error);
    require(is_utf8(dump), "the dump is not UTF-8");
    Simulation *again = simulation_from_json(dump, NULL, &log);
    require(again || log.status == TURBID_NO_MEMORY, log.error);
    Difference difference = {0};
    require(!again || compare_simulations(simulation, again, &difference, &log), log.error);
    require(!*difference.key, difference.key);
    simulation_free(again);
    free(dump);
}

static void try_text(const char *text) {
    Log log = {0};
    Simulation *simulation = simulation_from_json(text, NULL, &log);
    if (simulation)
        require_round_trip(simulation);
    else
        require(log.status != TURBID_OK && *log.error, "refused without a reason");
    simulation_free(simulation);
}

void try_bytes(const uint8_t *data, size_t size) {
    static const uint8_t labels[4 * 3 * 2] = {
        1, 1, 0, 1}; /* for the legacy format, which has no inline volume */
    if (__real_access("volume.bin", F_OK) != 0)
        require(file_write_whole("volume.bin", labels, sizeof labels, &(Log){0}),
                "cannot write here");
    Log log = {0};
    Bytes bytes = {allocate(&log, size + 1, 1, "the input"), size};
    memcpy(bytes.data, data, size);
    char *text = decode_text(bytes, "the input", &log);
    if (text)
        try_text(text);
    free(text);
}

void try_volume(const char *shapes, const char *file) {
    Log log = {0};
    char *text = format_text(
        &log,
        "{\"Session\": {\"Photons\": 10}, \"Optode\": {\"Detector\": [[1, 1, 1, 2]],"
        "  \"Source\": {\"Pos\": [1, 1, 1], \"Dir\": [0, 0, 1]}},"
        " \"Domain\": {\"Dim\": [4, 3, 2], \"VolumeFile\": \"%s\","
        "  \"Media\": [[0, 0, 1, 1], [0.1, 1, 0, 1.3], [0.2, 2, 0.9, 1.4]]}, \"Shapes\": %s}",
        file ? file : "", shapes ? shapes : "null");
    try_text(text);
    free(text);
}
