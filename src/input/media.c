/* The table of media, the phase function, and the spheres that scatter polarised light. */
#include "input/reader.h"

#include "input/medium.h"
#include "input/mie.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool read_media(Reader *reader) {
    Simulation *simulation = reader->simulation;
    set_voxel_size(simulation, read_voxel_size(reader->domain), reader->log);
    simulation->scene.phase_table = rising_table(child(reader->domain, "InverseCDF"));
    return all_well(reader->log) && read_cases(reader);
}

static void read_stokes(Field field, double stokes[4]) {
    enum { I, Q, U, V };
    stokes[I] = 1;
    if (is_empty(field.json))
        return;
    (void)vector(field, 4, 4, ANY_SIZE, stokes);
    /* Room for values such as 0.71, typed for the root of a half. */
    if (stokes[I] <= 0 || hypot(stokes[Q], hypot(stokes[U], stokes[V])) > 1.01 * stokes[I])
        (void)refuse(field, "a Stokes vector, with I > 0 and I^2 >= Q^2 + U^2 + V^2");
}

bool read_polarisation(Reader *reader) {
    Simulation *simulation = reader->simulation;
    Log *log = reader->log;
    Field rows = child(reader->domain, "MieScatter");
    if (is_empty(rows.json)) {
        simulation->scene.stokes[0] = 1;
        return true;
    }
    read_stokes(child(reader->source, "IQUV"), simulation->scene.stokes);
    Field wavelength = child(reader->source, "WaveLength");
    simulation->scene.wavelength_nm = number(wavelength, key_at(wavelength.path)->range);
    size_t count = list_length(rows, 1, MAX_MIE_ROWS, "rows of mua, radius, rho, nsph and nmed");
    if (count + 1 != simulation->scene.media_count)
        return complain(log, "Domain.Media has %u rows; with %zu in MieScatter it must have %zu",
                        simulation->scene.media_count, count, count + 1);
    if (!count)
        return false;
    Medium *given = allocate(log, count + 1, sizeof(Medium), rows.path);
    simulation->provenance->media = given;
    simulation->scene.spheres = allocate(log, count, sizeof(Spheres), rows.path);
    simulation->scene.mie = allocate(log, count * MIE_ANGLES, sizeof(MieEntry), rows.path);
    if (!given || !simulation->scene.spheres || !simulation->scene.mie)
        return false;
    memcpy(given, simulation->scene.media, (count + 1) * sizeof(Medium));

    const Range index = property_range(PROPERTY_N);
    const Range ranges[] = {NOT_NEGATIVE, POSITIVE, NOT_NEGATIVE, index, index};
    uint32_t i = 0;
    for (const cJSON *row = rows.json->child; row; row = row->next, i++) {
        double v[5] = {0};
        read_row(entry(rows, row, i), SPHERES_KEYS, ranges, 5, v);
        simulation->scene.spheres[i] = (Spheres){v[0], v[1], v[2], v[3], v[4]};
        if (!all_well(log) ||
            !mie_medium(&simulation->scene.spheres[i], simulation->scene.wavelength_nm, i,
                        &simulation->scene.media[i + 1],
                        simulation->scene.mie + (size_t)i * MIE_ANGLES, log))
            return false;
    }
    return true;
}
