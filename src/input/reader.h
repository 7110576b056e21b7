/* The steps that turn an Input into a Simulation, in the order in which they run. */
#ifndef TURBID_INPUT_READER_H
#define TURBID_INPUT_READER_H

#include "compat/source_parameters.h"
#include "formats/volume_reader.h"
#include "geometry/body.h"
#include "input/keys.h"
#include "model/simulation.h"

#include <stdatomic.h>

/* What the user gave, where the Simulation holds something derived from it. */
typedef struct Provenance {
    Medium *media;   /* before Mie theory replaced the rows */
    Source *sources; /* all of them, whichever run */
    SourceParameters *parameters;
    struct Instrument *instruments;
    uint32_t source_count;
    VoxelSize voxel_size;
    double *thickness_mm; /* of each layer */
    MediaFormat format;
    Tensor records; /* of a format other than plain labels: column-major [channel, x, y, z] */
    cJSON *shapes;  /* when they alone made the volume */
    bool painted;   /* shapes made or changed the volume */
    int source_id;
    char *root_path;
    /* The paths that these were read from, or NULL: */
    char *volume_file, *pattern_file, *kernel_file, *probe_file;
    cJSON *media_tables; /* of a sensitivity matrix, as given for each wavelength */

    Input *settings;    /* the input without its volume */
    Simulation *lender; /* held, if the volume, `records` and `shapes` are that one's */
    bool borrows_surface;
    atomic_uint holders; /* the caller, and the inputs and simulations that share the volume */
} Provenance;

typedef struct {
    const Input *input;
    Simulation *simulation;
    Log *log;
    Field document, session, domain, optode, source;
    double origin;             /* what the user calls the grid's corner, on each axis */
    bool scanner, snap;        /* Optode.Frame and Optode.Snap */
    double probe_tolerance_mm; /* how far Snap may move the optodes of a Probe; 0 without one */
} Reader;

/* What is taken off the positions of optodes as they are read. */
static inline double optode_origin(const Reader *reader) {
    return reader->scanner || reader->input->part ? 0 : reader->origin;
}

bool aim_sensitivity(Reader *reader);
bool read_session(Reader *reader);
bool read_execution(Reader *reader);
bool open_sensitivity(Reader *reader);
bool read_probe(Reader *reader);
bool read_sensitivity(Reader *reader);
bool read_time(Reader *reader);
bool read_media(Reader *reader);
bool read_detectors(Reader *reader);
bool read_sources(Reader *reader);
bool read_pattern(Reader *reader);
bool read_polarisation(Reader *reader);
bool read_importance(Reader *reader);
bool choose_sources(Reader *reader);
bool read_volume_tallies(Reader *reader);
bool settle_outputs(Reader *reader);
bool choose_part_volumes(Reader *reader);
bool read_pairs(Reader *reader);
bool read_body(Reader *reader);
bool place_optodes(Reader *reader);
bool read_channels(Reader *reader);
bool check_cases(Reader *reader);
bool check_combinations(Reader *reader);
bool check_geometry(Reader *reader);
bool load_replay(Reader *reader);
bool choose_part_readings(Reader *reader);

/* Fills Scene.media, its phase tables and its cases. */
bool read_cases(Reader *reader);
/* The key that gives a result its cases or bands, or NULL. */
const char *cases_name(const Scene *scene);
/* The body, if it is not Domain.Layers. */
bool read_volume(Reader *reader);
MediaFormat read_media_format(Field domain);
/* Fills Scene.sources anew from the given sources and the detectors. */
bool list_sources(const Reader *reader);
/* The path of a file that the document names: under `root` (or NULL) in the working directory,
 * then in the input's folder, and last in that folder itself. Release with free(). */
char *find_file(const Reader *reader, Field name, const char *root);
/* Settles what this kind of importance sampling implies, or refuses it. */
bool use_importance(Reader *reader, ImportanceKind kind);
/* From the scanner's frame. `point` may be NULL, and a direction of zeros stays so. */
void scanner_to_grid(const Scene *scene, double *point, double direction[3]);
/* Reads [x, y, z] or [x, y, z, focal length]. */
void read_direction(Field field, double direction[3], double *focal_length);

bool wants_sensitivity(const Reader *reader);
/* Distinct wavelengths in nm; none if the field is absent. Release the values with free(). */
Table wavelength_list(Field field);
/* Their count if none is this one. */
size_t wavelength_index(Table wavelengths, double nm);
/* Gives a document the media of one of a sensitivity matrix's wavelengths. */
void use_wavelength(const Simulation *simulation, size_t index, cJSON *document);
/* Adds Session.Sensitivity and its Wavelengths, if there is one. False when out of memory. */
bool write_sensitivity(const Simulation *simulation, cJSON *session);

/* Three rows of four numbers, or four. */
Affine read_affine(Field field);
/* From Domain.LengthUnit, Step, VoxelSize, Dx, Dy and Dz. */
VoxelSize read_voxel_size(Field domain);
void set_voxel_size(Simulation *simulation, VoxelSize size, Log *log);
/* Whether those keys settle the size. A 1 in any but LengthUnit only fills a template. */
bool voxel_size_is_given(Field domain, const Simulation *simulation);
/* Reads Domain.Affine and Domain.NIfTI, which place a volume unless its file did. */
bool read_placement(Field domain, Simulation *simulation);
/* Adds those two keys, if the volume was placed. False when out of memory. */
bool write_placement(const Placement *placement, cJSON *domain);

/* Also settles the simulation's voxel size. `size` is Domain.Dim, or zeros. */
bool read_volume_file(const Reader *reader, MediaFormat format, const size_t size[3],
                      VolumeFile *file);
/* The same formats, for a map source. A raw file has float32 values for the whole grid. */
bool read_map_file(const Reader *reader, Field name, VolumeFile *file);
/* An array's own size replaces Domain.Dim, `size`. The same sizes in another order are refused. */
bool check_axis_order(const Tensor *grid, const size_t size[3], const char *name, Log *log);
/* Paints a list of shapes. Without a volume or a Grid, it starts from label 1 in `size`. */
bool paint_shapes(const Reader *reader, Field list, const size_t size[3]);

/* decode_grid, after which the Provenance holds any records other than plain labels. */
bool decode_volume(Simulation *simulation, Tensor *grid, MediaFormat format, Log *log);
/* Surveys the voxels and narrows the labels. */
bool finish_volume(Volume *volume, Log *log);
/* Whether the input gives the surface itself, and not only voxels. */
bool has_exact_surface(const Provenance *given);
/* Settles the surface and gives the serial number. Nothing changes the volume after. */
bool finish_surface(Simulation *simulation, Log *log);
/* Keeps the lender's surface, unless the new media or walls call for another. */
bool share_surface(Reader *reader);

/* Something that an input may use, named as an error message names it. */
typedef struct {
    bool used;
    const char *name;
} Feature;

/* Refuses `wanted` together with the first of the features that is used. */
bool check_clashes(const char *wanted, const Feature *features, size_t count, Log *log);

#endif
