/* The absorption of tissue's constituents. */
#ifndef TURBID_INPUT_SPECTRA_H
#define TURBID_INPUT_SPECTRA_H

#include "model/bounds.h"

typedef enum {
    ABSORBER_OXYGENATED_BLOOD,
    ABSORBER_DEOXYGENATED_BLOOD,
    ABSORBER_WATER,
    ABSORBER_FAT,
    ABSORBER_MELANIN,
    ABSORBERS
} Absorber;

/* The wavelengths of its table, in nm. */
Range absorber_range(Absorber absorber);
/* Of the pure constituent in 1/mm, at a wavelength in that range. */
double absorber_mua(Absorber absorber, double nm);

#endif
