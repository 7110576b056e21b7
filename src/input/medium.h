/* One row of Domain.Media, which may depend on the wavelength. */
#ifndef TURBID_INPUT_MEDIUM_H
#define TURBID_INPUT_MEDIUM_H

#include "input/keys.h"
#include "input/spectra.h"

/* A number, a power law, or a list of [nm, value]. */
typedef struct {
    Field field; /* its json is NULL if it is not given */
    Range range;
    enum { SPECTRUM_FLAT, SPECTRUM_POWER_LAW, SPECTRUM_TABLE } form;
    double value, exponent, reference_nm;
} Spectral;

typedef struct {
    Spectral mua, scattering, g, n;
    bool reduced; /* `scattering` is musp */
} Properties;

typedef struct {
    Field row;
    Properties own;
    Properties emission; /* those that differ for fluorescence */
    bool has_make_up;
    double fractions[ABSORBERS];
    Table phase_table;  /* the caller's to free */
    double mean_cosine; /* of that or of Domain.InverseCDF; NaN for Henyey-Greenstein */
    Spectral fluorophore_mua;
    Fluorophore fluorophore; /* without its mua and its band */
} MediumRow;

/* A row is an object with these keys, or a list of their values. */
void read_row(Field row, const char *const *keys, const Range *ranges, size_t count,
              double *values);
/* `shared` is Domain.InverseCDF. */
bool read_medium(Field row, const Table *shared, MediumRow *medium);
/* In nm; 0 if the row has no fluorophore. */
double emission_wavelength(Field row);
/* Whether the row is more than four numbers. */
bool is_described(const cJSON *row);
bool depends_on_wavelength(const MediumRow *medium);

/* These refuse a wavelength that a table lacks, and 0 if one is needed. */
double spectrum_at(const Spectral *spectrum, double nm);
/* Without the fluorophore. */
Medium medium_at_wavelength(const MediumRow *medium, double nm);
/* For light that was emitted at `nm`. `swept` is the case's row of Domain.Cases, or NULL. */
Medium emission_medium(const MediumRow *medium, const Medium *swept, double nm);

/* Reads a row's Phase as Scene.phase_tables has it, and gives its mean cosine. */
Table read_phase_function(Field field, double *mean_cosine);
/* Of what the kernel draws from such a table. */
double table_mean_cosine(const Table *table);

/* Those of MEDIUM_KEYS come first. */
extern const char *const ROW_KEYS[];

#endif
