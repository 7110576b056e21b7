/* Scattering by a dilute suspension of equal, non-absorbing spheres. */
#ifndef TURBID_INPUT_MIE_H
#define TURBID_INPUT_MIE_H

#include "model/simulation.h"

/* `medium` comes in as the label's Media row and leaves with the spheres' mua, mus, g and n. If it
 * had mus > 0, the density is ignored and mus (1 - g) is kept (mus itself if its g was 1).
 * `table` receives MIE_ANGLES entries, for the time factor exp(+i omega t) as in miepython:
 * U' = s33 U - s43 V and V' = s43 U + s33 V. `row` counts from 0 and serves the messages.
 * The radius, both indices and the wavelength must be positive. */
bool mie_medium(const Spheres *spheres, double wavelength_nm, uint32_t row, Medium *medium,
                MieEntry *table, Log *log);

#endif
