/* .mch and .mct: a header of 64 bytes, then a row of 32-bit words for each photon or point. */
#include "formats/photon_file.h"
#include "formats/writers.h"

#include <float.h>
#include <string.h>

bool check_mch(const Simulation *simulation, Log *log) {
    /* The detector and the source share one float. */
    const uint32_t most_sources = (1u << FLT_MANT_DIG) / SOURCE_STRIDE - 1;
    if (simulation->tallies.detect && simulation->tallies.columns & COLUMN_DETECTOR &&
        simulation->scene.source_count > most_sources)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.OutputFormat: an .mch file can tell %u sources apart, and there are "
                    "%u; choose h5, jnii or bnii, or turn detection off with -d 0",
                    most_sources, simulation->scene.source_count);
    return true;
}

static uint32_t saturate(uint64_t count) {
    return count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
}

/* Readers multiply the photons by the repeat count, which lets a count above 32 bits fit. It is
 * exact if it has a small factor, as round numbers do, and otherwise right to one part in 2^31. */
static void fit_photons(PhotonHeader *header) {
    enum { FACTORS_TRIED = 4096 };
    if (header->photons <= UINT32_MAX)
        return;
    uint64_t total = header->photons * (uint64_t)(header->repeat > 1 ? header->repeat : 1);
    uint64_t least = total / UINT32_MAX + 1, repeat = least;
    while (repeat < least + FACTORS_TRIED && total % repeat)
        repeat++;
    if (total % repeat)
        repeat = least;
    header->repeat = (int64_t)repeat;
    header->photons = total / repeat;
}

static void write_header(NewFile *file, PhotonHeader from) {
    fit_photons(&from);
    MchHeader header = {.magic = {'M', 'C', 'X', 'H'},
                        .version = 1,
                        .media = from.media,
                        .detectors = from.detectors,
                        .columns = from.columns,
                        .photons = saturate(from.photons),
                        .detected = saturate(from.detected),
                        .saved = saturate(from.saved),
                        .voxel_mm = (float)from.voxel_mm,
                        .seed_bytes = from.seed_bytes,
                        .normalizer = (float)from.normalizer,
                        .repeat = (int32_t)from.repeat,
                        .patterns = from.patterns,
                        .column_mask = from.column_mask,
                        .sources = from.sources,
                        .stamp = from.stamp};
    file_write(file, &header, sizeof header);
}

bool write_mch(const Writing *job, NewFile *file) {
    const Records *records = &job->result->detected;
    PhotonHeader header = detected_header(job->result);
    write_header(file, header);
    uint32_t before =
        column_offset(&job->simulation->scene, &job->simulation->tallies, COLUMN_LAUNCH_WEIGHT);
    uint32_t after =
        column_offset(&job->simulation->scene, &job->simulation->tallies, COLUMN_STOKES);
    for (size_t i = 0; i < records->count; i++) {
        const uint32_t *row = records->words + i * records->width;
        float detector = (float)legacy_detector(job->simulation, row);
        if (header.column_mask & COLUMN_DETECTOR)
            file_write(file, &detector, sizeof detector);
        file_write(file, row + DETECTED_COLUMNS, (before - DETECTED_COLUMNS) * sizeof *row);
        if (header.column_mask & COLUMN_LAUNCH_WEIGHT)
            file_write(file, &(uint32_t){legacy_launch_weight(job->result, row)}, sizeof *row);
        file_write(file, row + after, (records->width - after) * sizeof *row);
    }
    file_write(file, legacy_seeds(job->result), records->count * header.seed_bytes);
    return true;
}

bool write_mct(const Writing *job, NewFile *file) {
    const Records *records = &job->result->points;
    PhotonHeader header = trajectory_header(job->result);
    write_header(file, header);
    for (size_t i = 0; i < records->count; i++) {
        const uint32_t *row = records->words + i * records->width;
        struct {
            uint32_t photon;
            float position[3], weight, source, stokes[4];
        } point = {.photon = row[RECORD_NUMBER_LOW],
                   .source = (float)legacy_point_source(job->result, row)};
        memcpy(point.position, row + POINT_POSITION, sizeof point.position);
        memcpy(&point.weight, row + POINT_WEIGHT, sizeof point.weight);
        if (job->simulation->tallies.trajectory_stokes)
            memcpy(point.stokes, row + POINT_STOKES, sizeof point.stokes);
        file_write(file, &point, header.columns * sizeof(float));
    }
    return true;
}
