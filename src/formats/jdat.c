/* _detp.jdat and _traj.jdat, or .jdt and .jdb: a JData array for each group of columns. */
#include "formats/tree.h"

#include <stdlib.h>
#include <string.h>

static void write_info(Tree *tree, PhotonHeader header) {
    const Simulation *simulation = tree->job->simulation;
    tree_open(tree, "Info", '{');
    tree_integer(tree, "Version", 1);
    tree_integer(tree, "MediaNum", header.media);
    tree_integer(tree, "DetNum", header.detectors);
    tree_integer(tree, "ColumnNum", header.columns);
    tree_integer(tree, "TotalPhoton", (int64_t)header.photons);
    tree_integer(tree, "DetectedPhoton", (int64_t)header.detected);
    tree_integer(tree, "SavedPhoton", (int64_t)header.saved);
    tree_real(tree, "LengthUnit", header.voxel_mm);
    tree_integer(tree, "SeedByte", header.seed_bytes);
    tree_real(tree, "Normalizer", header.normalizer);
    tree_integer(tree, "Repeat", header.repeat);
    tree_integer(tree, "SrcNum", header.patterns);
    tree_integer(tree, "SaveDetFlag", header.column_mask);
    tree_integer(tree, "TotalSource", header.sources);
    if (header.stamp)
        tree_integer(tree, "Stamp", header.stamp);
    tree_open(tree, "Media", '[');
    for (uint32_t label = 0; label < simulation->scene.media_count; label++) {
        const Medium *medium = &simulation->scene.media[label];
        tree_open(tree, NULL, '{');
        tree_real(tree, "mua", medium->mua);
        tree_real(tree, "mus", medium->mus);
        tree_real(tree, "g", medium->g);
        tree_real(tree, "n", medium->n);
        tree_close(tree, '}');
    }
    tree_close(tree, ']');
    tree_close(tree, '}');
}

typedef uint32_t Derived(const Result *result, const uint32_t *row);

/* `words` words from `offset` in each row, or one word that is derived from the row. */
typedef struct {
    const char *key;
    turbid_type type;
    uint32_t offset, words;
    Derived *derive;
} Group;

static bool write_group(Tree *tree, const Records *records, Group group) {
    uint32_t *words =
        allocate(tree->job->log, records->count * group.words, sizeof *words, group.key);
    if (!words)
        return false;
    for (size_t i = 0; i < records->count; i++) {
        const uint32_t *row = records->words + i * records->width;
        if (group.derive)
            words[i] = group.derive(tree->job->result, row);
        else
            memcpy(words + i * group.words, row + group.offset, group.words * sizeof *words);
    }
    TreeArray array = {group.type, 2, {records->count, group.words}, false, words};
    bool ok = tree_array(tree, group.key, &array);
    free(words);
    return ok;
}

static void open_document(Tree *tree, PhotonHeader header, const char *key) {
    const OutputOptions *output = &tree->job->simulation->output;
    tree->binary = output->dialect == DIALECT_MCX && output->format == FORMAT_BNII;
    tree_open(tree, NULL, '{');
    tree_open(tree, "MCXData", '{');
    write_info(tree, header);
    tree_open(tree, key, '{');
}

static void close_document(Tree *tree) {
    while (tree->depth)
        tree_close(tree, '}');
}

static uint32_t detector_word(const Result *result, const uint32_t *row) {
    if (result->simulation->output.dialect == DIALECT_MCX)
        return row[DETECTED_DETECTOR];
    return (uint32_t)legacy_detector(result->simulation, row);
}

static uint32_t source_word(const Result *result, const uint32_t *row) {
    (void)result;
    return row[DETECTED_SOURCE] + 1;
}

/* The groups after the detector's, in the order of their bits. */
static bool write_chosen_groups(Tree *tree, const Records *records, unsigned mask) {
    static const char *const keys[] = {"nscat", "ppath", "mom", "p", "v", "w0", "s"};
    const Simulation *simulation = tree->job->simulation;
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        unsigned column = COLUMN_SCATTERS << i;
        uint32_t words = column == COLUMN_LAUNCH_WEIGHT
                             ? 1
                             : column_width(&simulation->scene, &simulation->tallies, column);
        if (!(mask & column) || !words)
            continue;
        bool integer = column == COLUMN_SCATTERS ||
                       (column == COLUMN_LAUNCH_WEIGHT && simulation->scene.pattern_count > 1);
        Group group = {keys[i], integer ? TURBID_UINT32 : TURBID_FLOAT32,
                       column_offset(&simulation->scene, &simulation->tallies, column), words,
                       column == COLUMN_LAUNCH_WEIGHT ? legacy_launch_weight : NULL};
        if (!write_group(tree, records, group))
            return false;
    }
    return true;
}

bool write_detected_jdat(const Writing *job, NewFile *file) {
    const Records *records = &job->result->detected;
    PhotonHeader header = detected_header(job->result);
    Tree tree = {.job = job, .file = file};
    open_document(&tree, header, "PhotonData");
    bool ok = true;
    if (header.column_mask & COLUMN_DETECTOR)
        ok = write_group(&tree, records, (Group){"detid", TURBID_UINT32, 0, 1, detector_word}) &&
             (header.sources == 1 ||
              write_group(&tree, records, (Group){"srcid", TURBID_UINT32, 0, 1, source_word}));
    TreeArray seeds = {
        TURBID_UINT8, 2, {records->count, SEED_BYTES}, false, legacy_seeds(job->result)};
    ok = ok && write_chosen_groups(&tree, records, header.column_mask) &&
         (!seeds.data || tree_array(&tree, "seed", &seeds));
    close_document(&tree);
    return ok;
}

bool write_trajectory_jdat(const Writing *job, NewFile *file) {
    static const Group groups[] = {
        {"photonid", TURBID_UINT32, RECORD_NUMBER_LOW, 1, NULL},
        {"p", TURBID_FLOAT32, POINT_POSITION, 3, NULL},
        {"w0", TURBID_FLOAT32, POINT_WEIGHT, 1, NULL},
        {"srcid", TURBID_UINT32, 0, 1, legacy_point_source},
        {"iquv", TURBID_FLOAT32, POINT_STOKES, 4, NULL},
    };
    size_t count = sizeof groups / sizeof *groups - !job->simulation->tallies.trajectory_stokes;
    Tree tree = {.job = job, .file = file};
    open_document(&tree, trajectory_header(job->result), "Trajectory");
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = write_group(&tree, &job->result->points, groups[i]);
    close_document(&tree);
    return ok;
}
