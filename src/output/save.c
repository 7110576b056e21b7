/* Which files each format consists of. */
#include "output/save.h"

#include "base/text.h"
#include "formats/h5_file.h"
#include "formats/writers.h"
#include "input/load.h"
#include "input/stored.h"
#include "output/replaceable.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *detected_suffix, *trajectory_suffix;
    PhotonWriter *write_detected, *write_trajectories;
    bool (*check)(const Simulation *simulation, Log *log);
} PhotonFormat;

static const PhotonFormat MCH = {".mch", ".mct", write_mch, write_mct, check_mch};
static const PhotonFormat JDAT = {"_detp.jdat", "_traj.jdat", write_detected_jdat,
                                  write_trajectory_jdat, NULL};
static const PhotonFormat JDT = {"_detp.jdt", "_traj.jdt", write_detected_jdat,
                                 write_trajectory_jdat, NULL};
static const PhotonFormat JDB = {"_detp.jdb", "_traj.jdb", write_detected_jdat,
                                 write_trajectory_jdat, NULL};

enum { VOLUME_FILES = 2 };

typedef struct {
    struct {
        const char *suffix;
        VolumeWriter *write;
    } volume[VOLUME_FILES];
    bool (*check)(const Simulation *simulation, Log *log);
    const PhotonFormat *photons;
    const char *mask_suffix;
    MaskWriter *write_mask;
} Format;

static bool write_mask_h5(const Writing *job, NewFile *file, const uint8_t *marks) {
    return h5_write_mask(file, job->simulation, marks, job->log);
}

/* HDF5 holds the whole result in one file, so it has no separate writers. */
static const Format FORMATS[] = {
    [FORMAT_H5] = {{{NULL, NULL}}, NULL, NULL, "_vol.h5", write_mask_h5},
    [FORMAT_MC2] = {{{".mc2", write_raw}}, NULL, &MCH, "_vol.nii", write_mask_nii},
    [FORMAT_NII] = {{{".nii", write_nii}}, check_nifti, &MCH, "_vol.nii", write_mask_nii},
    [FORMAT_HDR] =
        {{{".hdr", write_hdr}, {".img", write_img}}, check_nifti, &MCH, "_vol.nii", write_mask_nii},
    [FORMAT_UBJ] = {{{".ubj", write_raw}}, NULL, &MCH, "_vol.nii", write_mask_nii},
    [FORMAT_TX3] = {{{".tx3", write_tx3}}, NULL, &MCH, "_vol.nii", write_mask_nii},
    [FORMAT_JNII] = {{{".jnii", write_jnii}}, NULL, &JDAT, "_vol.jnii", write_mask_jnii},
    [FORMAT_BNII] = {{{".bnii", write_bnii}}, NULL, &JDAT, "_vol.bnii", write_mask_bnii},
};

static const PhotonFormat *photon_format(const OutputOptions *output) {
    const PhotonFormat *photons = FORMATS[output->format].photons;
    if (photons != &JDAT || output->dialect != DIALECT_MCX)
        return photons;
    return output->format == FORMAT_BNII ? &JDB : &JDT;
}

static bool check_limits(const Simulation *simulation, const Format *format, Log *log) {
    if (simulation->tallies.detect && simulation->scene.source_count > 1 &&
        simulation->scene.detector_count >= SOURCE_STRIDE - 1)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.OutputFormat: with several sources this format can tell %d detectors "
                    "apart, and there are %u; choose h5",
                    SOURCE_STRIDE - 2, simulation->scene.detector_count);
    return (!format->check || format->check(simulation, log)) &&
           (!format->photons->check || format->photons->check(simulation, log));
}

typedef struct {
    const char *suffix[FILE_SET_CAPACITY];
    int count;
} Suffixes;

static bool is_replay_file(const Simulation *simulation, const char *suffix) {
    return file_is_same(simulation->output.path, suffix, simulation->run.replay_file);
}

/* The volume's files come first. A replayed file of photons is not written again. */
static Suffixes files_of(const Simulation *simulation) {
    if (simulation->output.format == FORMAT_H5)
        return (Suffixes){{".h5"}, 1};
    const Format *format = &FORMATS[simulation->output.format];
    const PhotonFormat *photons = photon_format(&simulation->output);
    Suffixes files = {0};
    for (int i = 0; simulation->tallies.save_volume && i < VOLUME_FILES && format->volume[i].suffix;
         i++)
        files.suffix[files.count++] = format->volume[i].suffix;
    if (simulation->tallies.detect && !is_replay_file(simulation, photons->detected_suffix))
        files.suffix[files.count++] = photons->detected_suffix;
    if (simulation->tallies.trajectories)
        files.suffix[files.count++] = photons->trajectory_suffix;
    return files;
}

static bool check_names(const Simulation *simulation, Log *log) {
    Suffixes files = files_of(simulation);
    for (int i = 0; i < files.count; i++)
        if (!may_write_result(simulation, simulation->output.path, files.suffix[i], log))
            return false;
    return true;
}

/* Only volumes that are not compressed have a size that is known beforehand. */
static bool check_room(const Simulation *simulation, const Format *format, Log *log) {
    if (!simulation->tallies.save_volume || format->photons != &MCH)
        return true;
    const char *suffix = format->volume[format->volume[1].suffix ? 1 : 0].suffix;
    uint64_t values =
        (uint64_t)legacy_frames(simulation) * volume_voxels(&simulation->scene.volume);
    return file_check_room(simulation->output.path, suffix, values * sizeof(float), log);
}

/* A missing RootPath is created, as in MCX. A missing folder in the ID is an error. */
static bool make_root(const OutputOptions *output, Log *log) {
    return file_make_folder(output->path, strlen(output->path) - strlen(output->stem), log);
}

bool check_output(const Simulation *simulation, Log *log) {
    if (!make_root(&simulation->output, log))
        return false;
    /* A shard writes one file of its own, which the run checks. */
    bool whole = simulation->run.shards == 0;
    if (whole && !check_names(simulation, log))
        return false;
    Suffixes files = files_of(simulation);
    for (int i = 0; whole && i < files.count; i++)
        if (!file_check_writable(simulation->output.path, files.suffix[i], log))
            return false;
    if (simulation->output.format == FORMAT_H5)
        return true;
    if (tally_key(&simulation->tallies))
        return fail(log, TURBID_BAD_INPUT, "only HDF5 (-F h5) keeps the arrays of %s",
                    tally_key(&simulation->tallies));
    if (simulation->tallies.save_reflectance && simulation->tallies.derivative_count)
        return fail(log, TURBID_BAD_INPUT,
                    "only HDF5 (-F h5) keeps the reflectance of an adjoint run; choose it, or turn "
                    "Session.DoSaveRef (-X) off");
    const Format *format = &FORMATS[simulation->output.format];
    return check_limits(simulation, format, log) && (!whole || check_room(simulation, format, log));
}

static bool write_volume(const Writing *job, const Format *format, FileSet *files) {
    Sequence sequence;
    bool ok = legacy_sequence(job->result, &sequence, job->log);
    for (int i = 0; ok && i < VOLUME_FILES && format->volume[i].suffix; i++) {
        NewFile *file =
            file_set_add(files, job->simulation->output.path, format->volume[i].suffix, job->log);
        ok = file && format->volume[i].write(job, file, &sequence);
    }
    free(sequence.copy);
    return ok;
}

static bool write_photons(const Writing *job, const char *suffix, PhotonWriter *write,
                          FileSet *files) {
    NewFile *file = file_set_add(files, job->simulation->output.path, suffix, job->log);
    return file && write(job, file);
}

static bool write_h5(const Result *result, FileSet *files, const char *stem, const char *suffix,
                     Log *log) {
    NewFile *file = file_set_add(files, stem, suffix, log);
    char *input = file ? simulation_to_record(result->simulation, log) : NULL;
    bool written = input && h5_write_result(file, result, input, NULL, NULL, log);
    free(input);
    return written;
}

static bool write_files(Result *result, FileSet *files, Log *log) {
    const Simulation *simulation = result->simulation;
    if (simulation->output.format == FORMAT_H5)
        return write_h5(result, files, simulation->output.path, ".h5", log);
    const Format *format = &FORMATS[simulation->output.format];
    const PhotonFormat *photons = photon_format(&simulation->output);
    Writing job = {simulation, result, &result->saved, log};
    return check_limits(simulation, format, log) &&
           (!result->block_count || write_volume(&job, format, files)) &&
           (!result->detector_count || is_replay_file(simulation, photons->detected_suffix) ||
            write_photons(&job, photons->detected_suffix, photons->write_detected, files)) &&
           (!simulation->tallies.trajectories ||
            write_photons(&job, photons->trajectory_suffix, photons->write_trajectories, files));
}

/* Puts the files in place if they were written, and lists them in the summary. */
static bool publish(Result *result, FileSet *files, bool ok, Log *log) {
    for (size_t i = 0; ok && i < files->count; i++)
        ok = result_note_file(result, files->files[i].path, log);
    ok = ok && file_set_publish(files, log);
    file_set_free(files);
    if (!ok)
        result_forget_saved(result);
    return ok;
}

bool save_result(Result *result, Log *log) {
    result_forget_saved(result);
    if (!make_root(&result->simulation->output, log))
        return false;
    if (result->attachment.save)
        return result->attachment.save(result->attachment.data, result, log);
    FileSet files = {0};
    bool written = check_names(result->simulation, log) && write_files(result, &files, log);
    return publish(result, &files, written, log);
}

bool save_result_as(Result *result, const char *path, Log *log) {
    result_forget_saved(result);
    if (!ends_with(path, ".h5"))
        return fail(log, TURBID_BAD_INPUT,
                    "%s must end in .h5; for another format, give Session.OutputFormat and "
                    "Session.ID before the run, and save without a path",
                    path);
    if (result->attachment.save)
        return fail(
            log, TURBID_BAD_INPUT,
            "with Session.Shard the file takes its name from Session.ID: save without a path");
    if (!may_write_result(result->simulation, path, "", log))
        return false;
    FileSet files = {0};
    return publish(result, &files, write_h5(result, &files, path, "", log), log);
}

bool save_mask(const Simulation *simulation, Log *log) {
    const Format *format = &FORMATS[simulation->output.format];
    if (!make_root(&simulation->output, log) ||
        !may_write_result(simulation, simulation->output.path, format->mask_suffix, log))
        return false;
    Saved saved = {0};
    Writing job = {simulation, NULL, &saved, log};
    FileSet files = {0};
    NewFile *file = file_set_add(&files, simulation->output.path, format->mask_suffix, log);
    uint8_t *marks = file ? detector_marks(simulation, log) : NULL;
    bool ok = marks && format->write_mask(&job, file, marks) && file_set_publish(&files, log);
    free(marks);
    file_set_free(&files);
    return ok;
}

bool save_state(const char *path, const Result *result, const State *state, Log *log) {
    State stamped = *state;
    stamped.header.fingerprint = arrays_checksum(result->simulation);
    char *input = simulation_to_record(result->simulation, log);
    bool saved = input && state_save(path, result, input, &stamped, log);
    free(input);
    return saved;
}
