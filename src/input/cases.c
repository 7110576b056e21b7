/* The table of media for every case and band: Domain.Media, at Session.Wavelengths or with the
 * numbers of Domain.Cases. */
#include "input/reader.h"

#include "base/system.h"
#include "geometry/surface.h"
#include "input/medium.h"
#include "transport/replay.h"

#include <stdlib.h>

enum { MAX_CASES = 10000000, MAX_BANDS = 32 };

typedef struct {
    const Reader *reader;
    Scene *scene;
    Field rows, listed;
    Tensor swept; /* Domain.Cases, as [case, label, property] */
    double *excitations_nm;
    double band_nm[MAX_BANDS]; /* from band 1 */
    bool spectral;             /* some medium depends on the wavelength */
} Tabling;

static bool read_swept(Tabling *job) {
    Field field = child(job->reader->domain, "Cases");
    Tensor *array = &job->swept;
    if (!jdata_read(field.json, field.path, array, field.log))
        return false;
    if (array->rank == 2) { /* array languages drop an axis of one entry */
        memmove(array->shape + 1, array->shape, 2 * sizeof *array->shape);
        array->shape[0] = 1;
        array->rank = 3;
    }
    if (array->rank != 3 || array->shape[2] != PROPERTIES || !array_count(array) ||
        array->shape[0] > MAX_CASES || array->shape[1] > MAX_MEDIA)
        return complain(field.log,
                        "Domain.Cases must be [case, label, 4]: for each of 1 to %d cases, rows of "
                        "mua, mus, g and n, the outside first",
                        MAX_CASES);
    job->scene->cases = (Cases){.axis = CASES_BY_NUMBER, .count = (uint32_t)array->shape[0]};
    return true;
}

static Medium swept_medium(const Tabling *job, size_t number, size_t label) {
    const Tensor *array = &job->swept;
    double values[PROPERTIES];
    for (Property i = 0; i < PROPERTIES; i++) {
        size_t index = array->column_major
                           ? (i * array->shape[1] + label) * array->shape[0] + number
                           : (number * array->shape[1] + label) * PROPERTIES + i;
        Range range = property_range(i);
        values[i] = element_value(array->type, array->data, index);
        if (!(values[i] >= range.least && values[i] <= range.most))
            (void)complain(job->rows.log,
                           "Domain.Cases[%zu][%zu] has %s = %g; it must be from %g to %g", number,
                           label, MEDIUM_KEYS[i], values[i], range.least, range.most);
    }
    return (Medium){values[0], values[1], values[2], values[3]};
}

static bool read_wavelengths(Tabling *job) {
    Log *log = job->listed.log;
    double single = 0;
    (void)json_number(child(job->reader->source, "WaveLength").json, &single);
    if (job->swept.data || single != 0)
        return complain(log, "give Session.Wavelengths or %s, not both",
                        job->swept.data ? "Domain.Cases" : "Optode.Source.WaveLength");
    size_t room = (size_t)cJSON_GetArraySize(job->listed.json) + 1;
    if (!(job->excitations_nm = allocate(log, room, sizeof(double), job->listed.path)))
        return false;
    size_t count =
        vector(job->listed, 1, MAX_CASES, key_at(job->listed.path)->range, job->excitations_nm);
    job->scene->cases = (Cases){.axis = CASES_BY_WAVELENGTH, .count = (uint32_t)count};
    return all_well(log);
}

/* A band for each emission wavelength, the shortest first. */
static bool list_bands(Tabling *job) {
    uint32_t count = 1;
    size_t label = 0;
    for (const cJSON *row = job->rows.json ? job->rows.json->child : NULL; row; row = row->next) {
        double nm = emission_wavelength(entry(job->rows, row, label++));
        uint32_t band = 0;
        while (band < count && job->band_nm[band] < nm)
            band++;
        if (band < count && job->band_nm[band] == nm)
            continue;
        if (count == MAX_BANDS)
            return complain(job->rows.log,
                            "Domain.Media has fluorophores of more than %d wavelengths",
                            MAX_BANDS - 1);
        memmove(job->band_nm + band + 1, job->band_nm + band, (count++ - band) * sizeof nm);
        job->band_nm[band] = nm;
    }
    job->scene->cases.bands = count > 1 ? count : 0;
    return all_well(job->rows.log);
}

/* The key is read only if it matters, as MCX's inputs often hold a placeholder. */
static void read_wavelength(const Tabling *job) {
    if (!job->excitations_nm)
        job->scene->wavelength_nm =
            number_or(child(job->reader->source, "WaveLength"), WAVELENGTH_NM, 0);
}

static bool make_tables(const Tabling *job) {
    Scene *scene = job->scene;
    Cases *cases = &scene->cases;
    Log *log = job->rows.log;
    size_t count = case_count(scene), bands = band_count(scene), labels = scene->media_count;
    /* One spare row, for a format that needs none. */
    scene->media = allocate(log, labels + 1, sizeof(Medium), job->rows.path);
    if (!scene->media || (cases->axis == CASES_UNLISTED && bands == 1))
        return scene->media;
    Tensor size = {.type = ELEMENT_DOUBLE, .rank = 4, .shape = {count, bands, labels, PROPERTIES}};
    if (!array_fits(&size, "the media of all cases", log) ||
        !(cases->media = allocate(log, count * bands * labels, sizeof(Medium), "the cases")))
        return false;
    if (bands > 1) {
        read_wavelength(job);
        cases->fluorophores = allocate(log, count * labels, sizeof(Fluorophore), "the cases");
    }
    if (bands > 1 || job->excitations_nm)
        cases->wavelengths_nm = allocate(log, count * bands, sizeof(double), "the cases");
    for (size_t i = 0; cases->wavelengths_nm && i < count * bands; i++)
        cases->wavelengths_nm[i] = i % bands             ? job->band_nm[i % bands]
                                   : job->excitations_nm ? job->excitations_nm[i / bands]
                                                         : scene->wavelength_nm;
    return all_well(log);
}

static bool keep_phase_table(Scene *scene, uint32_t label, Table table, Log *log) {
    /* With a spare, like the media. */
    if (table.count && !scene->phase_tables)
        scene->phase_tables =
            allocate(log, scene->media_count + 1, sizeof(Table), "the phase functions");
    if (!scene->phase_tables) {
        free(table.values);
        return all_well(log);
    }
    scene->phase_tables[label] = table;
    return true;
}

static Medium excited_medium(const Tabling *job, const MediumRow *row, size_t number,
                             size_t label) {
    if (!job->swept.data)
        return medium_at_wavelength(row, case_wavelength(job->scene, number, 0));
    Medium medium = swept_medium(job, number, label);
    if (!row->phase_table.count)
        return medium;
    if (fabs(medium.g - row->mean_cosine) > 1e-3)
        (void)complain(job->rows.log,
                       "Domain.Cases[%zu][%zu] has g = %g, but that medium's Phase holds in every "
                       "case, and its g is %.4f",
                       number, label, medium.g, row->mean_cosine);
    medium.g = row->mean_cosine;
    return medium;
}

static void fill_label(const Tabling *job, const MediumRow *row, uint32_t label) {
    Scene *scene = job->scene;
    Fluorophore fluorophore = row->fluorophore;
    for (double nm = emission_wavelength(row->row); job->band_nm[fluorophore.band] < nm;)
        fluorophore.band++;
    for (size_t number = 0; number < case_count(scene) && all_well(job->rows.log); number++) {
        Medium medium = excited_medium(job, row, number, label);
        bool is_swept = job->swept.data;
        for (size_t band = 1; band < band_count(scene); band++)
            case_media(scene, number, band)[label] =
                label ? emission_medium(row, is_swept ? &medium : NULL, job->band_nm[band])
                      : medium;
        if (fluorophore.band) {
            fluorophore.mua = spectrum_at(&row->fluorophore_mua, case_wavelength(scene, number, 0));
            medium.mua += fluorophore.mua;
            scene->cases.fluorophores[number * scene->media_count + label] = fluorophore;
        }
        case_media(scene, number, 0)[label] = medium;
    }
    scene->media[label] = case_media(scene, 0, 0)[label];
}

static bool check_outside(const Scene *scene, Log *log) {
    const Medium *first = scene->media;
    for (size_t i = 0; i < case_count(scene); i++) {
        const Medium *other = case_media(scene, i, 0);
        if (other->mua != first->mua || other->mus != first->mus || other->g != first->g ||
            other->n != first->n)
            return complain(log,
                            "Domain.Cases must have the same row 0, the outside, in all cases, "
                            "but it differs in case %zu",
                            i);
    }
    return true;
}

static bool fill_tables(Tabling *job) {
    Scene *scene = job->scene;
    Log *log = job->rows.log;
    const cJSON *item = job->rows.json ? job->rows.json->child : NULL;
    if (is_described(item))
        return refuse(entry(job->rows, item, 0), "just mua, mus, g and n, as row 0 is the outside");
    for (uint32_t label = 0; label < scene->media_count && all_well(log); label++) {
        MediumRow row = {.row = entry(job->rows, item, label)};
        bool read = !item || read_medium(row.row, &scene->phase_table, &row);
        if (!keep_phase_table(scene, label, row.phase_table, log) || !read)
            return false;
        if (depends_on_wavelength(&row) && !job->spectral) {
            job->spectral = true;
            read_wavelength(job);
        }
        fill_label(job, &row, label);
        if (band_count(scene) == 1 && member(item, "Emission"))
            notice(log, "%s.Emission is not used, as no medium has a Fluorophore", row.row.path);
        item = item ? item->next : NULL;
    }
    return all_well(log) && check_outside(scene, log);
}

static bool count_rows(const Tabling *job) {
    size_t swept = job->swept.shape[1], count = swept;
    if (job->rows.json || !swept)
        count =
            list_length(job->rows, 1, MAX_MEDIA, "rows of mua, mus, g and n, the outside first");
    if (swept && count != swept)
        return complain(job->rows.log,
                        "Domain.Cases has %zu rows in a case, but Domain.Media has %zu; both begin "
                        "with the outside",
                        swept, count);
    job->scene->media_count = (uint32_t)count;
    return count;
}

bool read_cases(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Tabling job = {.reader = reader,
                   .scene = &simulation->scene,
                   .rows = child(reader->domain, "Media"),
                   .listed = child(reader->session, "Wavelengths")};
    bool ok = (!child(reader->domain, "Cases").json || read_swept(&job)) &&
              (!job.listed.json || read_wavelengths(&job)) && count_rows(&job) &&
              list_bands(&job) && make_tables(&job) && fill_tables(&job);
    bool several = case_count(job.scene) > 1;
    if (ok && several && job.excitations_nm && !job.spectral)
        ok = complain(reader->log,
                      "Session.Wavelengths would give the same result at each, as no row of "
                      "Domain.Media has a make-up, a power law or a table");
    if (several && !child(reader->session, "MaxDetPhoton").json)
        simulation->tallies.max_detected = 0;
    free(job.swept.data);
    free(job.excitations_nm);
    return ok;
}

/* ---- What they cannot be combined with ---- */

static const char *case_obstacle(const Simulation *s) {
    bool several = case_count(&s->scene) > 1;
    if (s->scene.spheres)
        return "polarised light (Domain.MieScatter)";
    if (s->provenance->format > MEDIA_INTEGER)
        return "a Domain.MediaFormat other than byte, short or integer";
    if (!s->scene.cases.media)
        return NULL;
    if (s->scene.pattern_count > 1)
        return "shared patterns (SrcNum above 1)";
    if (s->tallies.trajectories)
        return "trajectories (DebugFlag M or T)";
    if (replay_wanted(s) || s->tallies.save_seeds)
        return "replay (DoSaveSeed, a ReplayFile, or OutputType j p m t b r s)";
    if (s->scene.adjoint_sources)
        return "an adjoint run";
    if (several && s->run.stop_when_full)
        return "DoPartialPath 3 (-d 3)";
    if (s->output.format != FORMAT_H5)
        return "a Session.OutputFormat (-F) other than h5, which has no axis for it";
    return NULL;
}

/* Surfaces are reconstructed between labels in the order of their indices. */
static bool check_surfaces(const Simulation *simulation, Log *log) {
    const Scene *scene = &simulation->scene;
    Scene other = *scene;
    for (size_t i = 1; i < (size_t)case_count(scene) * band_count(scene); i++) {
        other.media = case_media(scene, 0, i);
        if (!surface_suits(scene, &other, has_exact_surface(simulation->provenance)))
            return complain(log,
                            "Domain.Surfaces is smooth, and they depend on which labels have the "
                            "higher or the same n, which in case %zu%s is not as in case 0: keep "
                            "that order, or use voxel surfaces, Shapes or Layers",
                            i / band_count(scene), i % band_count(scene) ? "'s fluorescence" : "");
    }
    return true;
}

/* A delay is at most 23 lifetimes. It must fit a photon's clock, of 2^36 voxel lengths of light,
 * and for the moments its square in ns must fit the 63 bits of a deposit, with the weight's 27. */
static bool check_lifetimes(const Simulation *simulation, Log *log) {
    const Scene *scene = &simulation->scene;
    const double for_clock = 0x1p36 * scene->voxel_mm / LIGHT_SPEED / 23, for_moments = 1e-5;
    for (uint32_t label = 0; scene->cases.fluorophores && label < scene->media_count; label++) {
        double lifetime = scene->cases.fluorophores[label].lifetime;
        if (lifetime > for_clock)
            return complain(log,
                            "Domain.Media[%u].Fluorophore.Lifetime is %g; it is in s, and with "
                            "voxels of %g mm it must be at most %.3g",
                            label, lifetime, scene->voxel_mm, for_clock);
        if (simulation->tallies.moments && lifetime > for_moments)
            return complain(log,
                            "Domain.Media[%u].Fluorophore.Lifetime is %g; with the moments in "
                            "Session.Tallies it must be at most %g s, so take them from the gates",
                            label, lifetime, for_moments);
    }
    return true;
}

const char *cases_name(const Scene *scene) {
    if (scene->cases.axis != CASES_UNLISTED)
        return scene->cases.axis == CASES_BY_NUMBER ? "Domain.Cases" : "Session.Wavelengths";
    return scene->cases.fluorophores ? "a Fluorophore in Domain.Media" : NULL;
}

bool check_cases(Reader *reader) {
    const Simulation *simulation = reader->simulation;
    const Scene *scene = &simulation->scene;
    Log *log = reader->log;
    if (!scene->cases.media && !scene->phase_tables)
        return true;
    const char *name = cases_name(scene) ? cases_name(scene) : "a Phase in Domain.Media";
    if (case_obstacle(simulation))
        return complain(log, "%s cannot be combined with %s", name, case_obstacle(simulation));
    double count = case_count(scene);
    if (count * (double)simulation->run.photons > MAX_PHOTONS ||
        count * band_count(scene) * scene->source_count > INT32_MAX)
        return complain(log,
                        "%s has %.0f cases; all together may have %g photons, and 2^31 sources "
                        "and bands",
                        name, count, MAX_PHOTONS);
    return check_surfaces(simulation, log) && check_lifetimes(simulation, log);
}
