/* Turbid: Monte Carlo transport of light in voxel volumes.
 *
 *     input (a JSON document) -> simulation (validated) -> run -> result -> files
 *
 * Every call that can fail takes a context, returns false or NULL, and leaves the cause in the
 * context. A context serves one thread at a time; separate contexts are independent. Every
 * *_free accepts NULL. Text is UTF-8. */
#ifndef TURBID_H
#define TURBID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TURBID_API __attribute__((visibility("default")))

typedef struct turbid_context turbid_context;
typedef struct turbid_input turbid_input;
typedef struct turbid_simulation turbid_simulation;
typedef struct turbid_result turbid_result;

typedef enum {
    TURBID_OK = 0,
    TURBID_BAD_INPUT = 1,  /* a value, key or combination that cannot be run */
    TURBID_BAD_SYNTAX = 2, /* a file that cannot be parsed */
    TURBID_FILE_ERROR = 3, /* a file that cannot be found, read or written */
    TURBID_NO_DEVICE = 4,  /* the requested runtime or device is absent */
    TURBID_DEVICE_ERROR = 5,
    TURBID_NO_MEMORY = 6,
    TURBID_STOPPED = 7 /* the progress callback asked to stop */
} turbid_status;

typedef enum {
    TURBID_UINT8 = 0,
    TURBID_UINT16 = 1,
    TURBID_UINT32 = 2,
    TURBID_UINT64 = 3,
    TURBID_INT32 = 4,
    TURBID_FLOAT32 = 5,
    TURBID_FLOAT64 = 6
} turbid_type;

#define TURBID_MAX_RANK 8

TURBID_API const char *turbid_version(void);

/* ---- Context: errors, callbacks, and the devices and kernels that runs reuse ---- */

typedef enum { TURBID_NOTICE = 0, TURBID_WARNING = 1 } turbid_level;
typedef void turbid_message_fn(void *user, turbid_level level, const char *text);
/* Called about ten times a second, on the thread that runs. Return false to stop. */
typedef bool turbid_progress_fn(void *user, uint64_t photons_done, uint64_t photons_total);

TURBID_API turbid_context *turbid_context_new(void);
TURBID_API void turbid_context_free(turbid_context *context);
TURBID_API void turbid_on_message(turbid_context *context, turbid_message_fn *call, void *user);
TURBID_API void turbid_on_progress(turbid_context *context, turbid_progress_fn *call, void *user);
/* Off at first: a run that is stopped, or that Strict fails at its end, then saves a checkpoint
 * only if its input has Checkpoint or Resume. */
TURBID_API void turbid_checkpoint_on_stop(turbid_context *context, bool save);
TURBID_API turbid_status turbid_error_status(const turbid_context *context);
TURBID_API const char *turbid_error_message(const turbid_context *context);
/* The key that a TURBID_BAD_INPUT is about, such as "Domain.Media"; NULL if its message names none.
 * Static: do not free. */
TURBID_API const char *turbid_error_key(const turbid_context *context);

/* JSON: every runtime with its devices, or the reason that it has none. */
TURBID_API char *turbid_devices(turbid_context *context);
/* The source that GPU runtimes compile. Static: do not free. */
TURBID_API const char *turbid_kernel_source(void);
/* Frees text that a function returned as `char *`. */
TURBID_API void turbid_text_free(char *text);

/* ---- Input ---- */

/* A JSON or legacy .inp file; "-" is standard input. */
TURBID_API turbid_input *turbid_input_from_file(turbid_context *context, const char *path);
TURBID_API turbid_input *turbid_input_from_json(turbid_context *context, const char *json);
TURBID_API turbid_input *turbid_input_from_benchmark(turbid_context *context, const char *name);
/* The simulation's input, to be given other media, sources, detectors or settings. A simulation
 * made from it shares the first one's volume, which is not read, checked or sent to a device again;
 * a change to the geometry is refused then. All three may be freed in any order. */
TURBID_API turbid_input *turbid_input_from_simulation(turbid_context *context,
                                                      const turbid_simulation *simulation);
/* The built-in benchmarks' names; NULL past the last. */
TURBID_API const char *turbid_benchmark_name(size_t index);
/* Objects merge key by key; null removes a key; anything else replaces what was there. */
TURBID_API bool turbid_input_merge(turbid_context *context, turbid_input *input, const char *json);
/* Paints {"Shapes": [...]} over the volume. */
TURBID_API bool turbid_input_paint(turbid_context *context, turbid_input *input, const char *json);
/* Copies an array in place of `key`: "Shapes" (the volume, [x, y, z] or [x, y, z, channel]),
 * "Optode.Source.Pattern" (up to [first edge, second, third, pattern]) or "Session.Replay.Seeds"
 * ([photon, 16]). Strides are in bytes. */
TURBID_API bool turbid_input_set_array(turbid_context *context, turbid_input *input,
                                       const char *key, turbid_type type, int rank,
                                       const size_t *shape, const ptrdiff_t *strides,
                                       const void *data);
/* The JSON text of a key such as "Session.Photons", or NULL if the input lacks it. */
TURBID_API char *turbid_input_get(turbid_context *context, const turbid_input *input,
                                  const char *key);
TURBID_API void turbid_input_free(turbid_input *input);
/* JSON: a list of every key, each with its path, type, effect and help and, where it has them, its
 * minimum, maximum, default, choices, letters, flag and pmcx name. NULL when out of memory. */
TURBID_API char *turbid_input_keys(void);
/* The name that `word` was most likely meant to be, or NULL. `names` ends with NULL. */
TURBID_API const char *turbid_nearest_name(const char *word, const char *const *names);

/* ---- Simulation ---- */

TURBID_API turbid_simulation *turbid_simulation_new(turbid_context *context,
                                                    const turbid_input *input);
/* The resolved input: running it gives the identical result. */
TURBID_API char *turbid_simulation_json(turbid_context *context,
                                        const turbid_simulation *simulation);
/* Writes that to a file, whole or not at all. The only file that it replaces is such a dump. */
TURBID_API bool turbid_simulation_save_json(turbid_context *context,
                                            const turbid_simulation *simulation, const char *path);
/* The labels, [z, y, x]. `shape` receives three sizes. Valid while the simulation lives. */
TURBID_API const void *turbid_simulation_labels(const turbid_simulation *simulation,
                                                turbid_type *type, size_t *shape);
/* The label at each of `count` points (x, y, z) in grid coordinates, by the true surfaces. */
TURBID_API void turbid_simulation_labels_at(const turbid_simulation *simulation,
                                            const double *points, size_t count, uint32_t *labels);
/* Writes the labels and the detector marks to <stem>_vol. */
TURBID_API bool turbid_simulation_save_mask(turbid_context *context,
                                            const turbid_simulation *simulation);
/* Tries the output folder, so that a long run does not end with nowhere to write. */
TURBID_API bool turbid_simulation_check_output(turbid_context *context,
                                               const turbid_simulation *simulation);
TURBID_API void turbid_simulation_free(turbid_simulation *simulation);

/* ---- Result ---- */

/* The simulation must outlive the result. */
TURBID_API turbid_result *turbid_run(turbid_context *context, const turbid_simulation *simulation);
/* Joins shard files. `overrides` is JSON for the output's name and format, or NULL. */
TURBID_API turbid_result *turbid_merge(turbid_context *context, const char *const *paths,
                                       size_t count, const char *overrides);
/* JSON: photons, energy balance, detector totals, devices and, once saved, the files. */
TURBID_API char *turbid_result_summary(turbid_context *context, const turbid_result *result);
/* JSON: under "arrays", each one's "axes" and, where it has them, "quantity" and "units"; under
 * "attributes", those of each group of the HDF5 file. Both are listed by their paths. */
TURBID_API char *turbid_result_description(turbid_context *context, const turbid_result *result);
/* JSON: the input that repeats the run. Compressing its volume takes time, so that is a choice. */
TURBID_API char *turbid_result_input(turbid_context *context, const turbid_result *result,
                                     bool with_volume);
/* The names of the arrays, which are their paths in the HDF5 file; NULL past the last. */
TURBID_API const char *turbid_result_name(const turbid_result *result, size_t index);
/* A row-major array, or NULL if there is none of that name. `shape` receives up to
 * TURBID_MAX_RANK sizes. Valid while the result lives. */
TURBID_API const void *turbid_result_array(const turbid_result *result, const char *name,
                                           turbid_type *type, int *rank, size_t *shape);
/* The gradient of the sum of factors[i] x "detected/weight"[i] by each voxel's mua and mus, in mm.
 * It replays the result's `count` photons. The volume must give each voxel a mua and a mus of its
 * own, and under importance sampling the photons need the column B. d_mua and d_mus are [z][y][x];
 * d_mus may be NULL, which is quicker, and is NaN where light passed but mus is 0. */
TURBID_API bool turbid_result_gradient(turbid_context *context, const turbid_result *result,
                                       const double *factors, size_t count, double *d_mua,
                                       double *d_mus);
/* Writes the files that the input names. They appear whole or not at all. */
TURBID_API bool turbid_result_save(turbid_context *context, turbid_result *result);
/* Writes one HDF5 file, whose name must end in .h5, whatever the input names. */
TURBID_API bool turbid_result_save_as(turbid_context *context, turbid_result *result,
                                      const char *path);
TURBID_API void turbid_result_free(turbid_result *result);

/* ---- For bindings: named arrays in and out, as pmcx and MCXLAB have them ---- */

/* An array or, where `json` is not NULL, any other value. Strides are in bytes. */
typedef struct {
    const char *name;
    const char *json;
    turbid_type type;
    int rank;
    size_t shape[TURBID_MAX_RANK];
    ptrdiff_t strides[TURBID_MAX_RANK];
    const void *data;
    const void *imaginary; /* of a complex result, laid out as `data` is; otherwise NULL */
} turbid_field;

typedef struct turbid_fields turbid_fields;

/* Lays copies of the fields over the input. A name is one of pmcx's, or a key's path, or the last
 * part of that where pmcx has no name for the key. An unknown one becomes a warning. */
TURBID_API bool turbid_input_set_fields(turbid_context *context, turbid_input *input,
                                        const turbid_field *fields, size_t count);

enum {
    TURBID_PMCX_SPLIT = 1, /* as mcxlab does: "detp.ppath" and so on, and an axis for patterns */
    TURBID_PMCX_SAVE = 2   /* also writes the files that the input names */
};
/* Runs the input, and gives what pmcx does: "flux", "detp", "stat.energytot" and so on. It adds to
 * the input what that layout relies on. Without TURBID_PMCX_SPLIT, every array is contiguous, with
 * its first axis fastest. */
TURBID_API turbid_fields *turbid_pmcx_run(turbid_context *context, turbid_input *input,
                                          unsigned options);
/* Every dataset and attribute of an HDF5 result by its path, with the axes reversed so that the
 * first is the fastest. The file's own attributes are in "attrs/", and the units in "units/". */
TURBID_API turbid_fields *turbid_load_fields(turbid_context *context, const char *path);
/* NULL past the last. Valid while the list lives. */
TURBID_API const turbid_field *turbid_fields_at(const turbid_fields *fields, size_t index);
TURBID_API void turbid_fields_free(turbid_fields *fields);

#ifdef __cplusplus
}
#endif
#endif
