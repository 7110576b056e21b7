#include "input/medium.h"

#include <strings.h>

const char *const ROW_KEYS[] = {"mua",     "mus",         "g",          "n",     "musp",
                                "Phase",   "Blood",       "Saturation", "Water", "Fat",
                                "Melanin", "Fluorophore", "Emission",   NULL};
static const char *const EMISSION_KEYS[] = {"mua", "mus", "g", "n", "musp", NULL};
static const char *const POWER_LAW_KEYS[] = {"a", "b", "Reference", NULL};
static const char *const FLUOROPHORE_KEYS[] = {"mua", "Yield", "Lifetime", "Wavelength", NULL};
static const char *const ABSORBER_KEYS[ABSORBERS] = {"Blood", "Blood", "Water", "Fat", "Melanin"};

#define FRACTION BETWEEN(0, 1)

/* ---- Spectra ---- */

static void check_spectrum_table(const Spectral *spectrum) {
    Field list = spectrum->field;
    double before = 0;
    size_t i = 0;
    for (const cJSON *item = cJSON_GetArrayItem(list.json, 0); item && all_well(list.log);
         item = item->next) {
        Field pair = entry(list, item, i++);
        if (!list_length(pair, 2, 2, "numbers, a wavelength in nm and the value there"))
            return;
        double nm = number(entry(pair, item->child, 0), POSITIVE);
        (void)number(entry(pair, item->child->next, 1), spectrum->range);
        if (nm <= before)
            (void)refuse(pair, "at a longer wavelength than the one before it");
        before = nm;
    }
}

static Spectral read_spectrum(Field field, Property property, bool required) {
    Spectral spectrum = {.field = field, .range = property_range(property)};
    const cJSON *first = cJSON_GetArrayItem(field.json, 0);
    if (cJSON_IsObject(field.json)) {
        require_known_keys(field, POWER_LAW_KEYS);
        spectrum.form = SPECTRUM_POWER_LAW;
        spectrum.value = number(child(field, "a"), spectrum.range);
        spectrum.exponent = number(child(field, "b"), BETWEEN(-100, 100));
        spectrum.reference_nm = number_or(child(field, "Reference"), WAVELENGTH_NM, 500);
    } else if (cJSON_IsArray(first)) {
        spectrum.form = SPECTRUM_TABLE;
        check_spectrum_table(&spectrum);
    } else if (field.json || required) {
        spectrum.value = number(field, spectrum.range);
    }
    return spectrum;
}

static bool covers(Field field, Range range, double nm) {
    if (nm == 0)
        return complain(field.log,
                        "%s depends on the wavelength: give Session.Wavelengths or "
                        "Optode.Source.WaveLength, in nm",
                        field.path);
    return (nm >= range.least && nm <= range.most) ||
           complain(field.log, "%s has a spectrum from %.10g to %.10g nm, which lacks %.10g nm",
                    field.path, range.least, range.most, nm);
}

static double number_in(const cJSON *pair, int index) {
    const cJSON *item = cJSON_GetArrayItem(pair, index);
    double value = 0;
    (void)json_number(cJSON_IsArray(item) ? item->child : item, &value);
    return value;
}

static double interpolate(Field list, double nm) {
    const cJSON *pair = list.json->child;
    if (!covers(list, BETWEEN(number_in(pair, 0), number_in(pair->prev, 0)), nm))
        return 0;
    while (number_in(pair, 0) < nm)
        pair = pair->next;
    if (number_in(pair, 0) == nm)
        return number_in(pair, 1);
    double share = (number_in(pair, 0) - nm) / (number_in(pair, 0) - number_in(pair->prev, 0));
    return number_in(pair, 1) + share * (number_in(pair->prev, 1) - number_in(pair, 1));
}

static double within(Field field, Range range, double value, double nm) {
    if (!(value >= range.least && value <= range.most))
        (void)complain(field.log, "%s comes to %g at %g nm; it must be from %g to %g", field.path,
                       value, nm, range.least, range.most);
    return value;
}

double spectrum_at(const Spectral *spectrum, double nm) {
    if (spectrum->form == SPECTRUM_TABLE)
        return interpolate(spectrum->field, nm);
    if (spectrum->form == SPECTRUM_FLAT || !covers(spectrum->field, POSITIVE, nm))
        return spectrum->value;
    double value = spectrum->value * pow(nm / spectrum->reference_nm, -spectrum->exponent);
    return within(spectrum->field, spectrum->range, value, nm);
}

/* ---- Reading ---- */

void read_row(Field row, const char *const *keys, const Range *ranges, size_t count,
              double *values) {
    bool listed = cJSON_IsArray(row.json);
    if (!listed)
        check_keys(row, keys);
    else if (!list_length(row, count, count, "numbers"))
        return;
    for (size_t i = 0; i < count; i++) {
        Field field = child(row, keys[i]);
        if (listed)
            field.json = cJSON_GetArrayItem(row.json, (int)i);
        values[i] = number(field, ranges[i]);
    }
}

static void read_four_numbers(Field row, Properties *properties) {
    Spectral *const spectra[] = {&properties->mua, &properties->scattering, &properties->g,
                                 &properties->n};
    const Range ranges[] = {property_range(PROPERTY_MUA), property_range(PROPERTY_MUS),
                            property_range(PROPERTY_G), property_range(PROPERTY_N)};
    double values[PROPERTIES] = {0};
    read_row(row, MEDIUM_KEYS, ranges, PROPERTIES, values);
    for (int i = 0; i < PROPERTIES; i++)
        spectra[i]->value = values[i];
}

static Properties read_properties(Field object, const MediumRow *medium, bool required) {
    Field mus = child(object, "mus"), musp = child(object, "musp"), g = child(object, "g");
    bool has_phase = member(medium->row.json, "Phase");
    if (mus.json && musp.json)
        (void)complain(object.log, "%s has both mus and musp; give one", object.path);
    if (g.json && has_phase)
        (void)refuse(g, "left out, as it follows from the medium's Phase");
    Properties properties = {.reduced = musp.json};
    properties.mua =
        read_spectrum(child(object, "mua"), PROPERTY_MUA, required && !medium->has_make_up);
    properties.scattering = read_spectrum(musp.json ? musp : mus, PROPERTY_MUS, required);
    properties.g = read_spectrum(g, PROPERTY_G, required && !has_phase);
    properties.n = read_spectrum(child(object, "n"), PROPERTY_N, required);
    return properties;
}

static void read_make_up(MediumRow *medium) {
    for (int i = 0; i < ABSORBERS; i++) {
        Field fraction = child(medium->row, ABSORBER_KEYS[i]);
        medium->has_make_up |= fraction.json != NULL;
        medium->fractions[i] = number_or(fraction, FRACTION, 0);
    }
    Field saturation = child(medium->row, "Saturation");
    if (saturation.json && !member(medium->row.json, "Blood"))
        (void)refuse(child(medium->row, "Blood"), "given with Saturation");
    if (!saturation.json && medium->fractions[ABSORBER_OXYGENATED_BLOOD] == 0)
        return;
    double oxygenated = number(saturation, FRACTION);
    medium->fractions[ABSORBER_OXYGENATED_BLOOD] *= oxygenated;
    medium->fractions[ABSORBER_DEOXYGENATED_BLOOD] *= 1 - oxygenated;
}

double emission_wavelength(Field row) {
    if (!member(row.json, "Fluorophore"))
        return 0;
    Field fluorophore = child(row, "Fluorophore");
    if (!cJSON_IsObject(fluorophore.json))
        return refuse(fluorophore, "an object with mua, Yield, Lifetime and Wavelength");
    return number(child(fluorophore, "Wavelength"), WAVELENGTH_NM);
}

static void read_fluorescence(MediumRow *medium) {
    Field fluorophore = section(medium->row, "Fluorophore", FLUOROPHORE_KEYS);
    if (fluorophore.json) {
        medium->fluorophore_mua = read_spectrum(child(fluorophore, "mua"), PROPERTY_MUA, true);
        medium->fluorophore.yield = number(child(fluorophore, "Yield"), FRACTION);
        medium->fluorophore.lifetime = number(child(fluorophore, "Lifetime"), NOT_NEGATIVE);
    }
    Field emission = child(medium->row, "Emission");
    if (cJSON_IsObject(emission.json)) {
        require_known_keys(emission, EMISSION_KEYS);
        medium->emission = read_properties(emission, medium, false);
    } else if (!is_empty(emission.json) && !(cJSON_IsString(emission.json) &&
                                             strcasecmp(emission.json->valuestring, "same") == 0)) {
        (void)refuse(emission, "\"same\", or an object with any of mua, mus, musp, g and n");
    }
}

bool read_medium(Field row, const Table *shared, MediumRow *medium) {
    *medium = (MediumRow){.row = row, .mean_cosine = NAN};
    if (cJSON_IsArray(row.json)) {
        read_four_numbers(row, &medium->own);
        return all_well(row.log);
    }
    /* MCX's rows may hold anything beside their four numbers. */
    if (is_described(row.json))
        require_known_keys(row, ROW_KEYS);
    else
        check_keys(row, ROW_KEYS);
    read_make_up(medium);
    medium->own = read_properties(row, medium, true);
    read_fluorescence(medium);
    Field phase = child(row, "Phase");
    if (phase.json && all_well(row.log))
        medium->phase_table = read_phase_function(phase, &medium->mean_cosine);
    else if (shared->count && (medium->own.reduced || medium->emission.reduced))
        medium->mean_cosine = table_mean_cosine(shared);
    return all_well(row.log);
}

bool is_described(const cJSON *row) {
    for (int i = 0; ROW_KEYS[i]; i++) {
        const cJSON *item = member(row, ROW_KEYS[i]);
        if (item &&
            (i >= PROPERTIES || (item->child && item->child->child) || cJSON_IsObject(item)))
            return true;
    }
    return false;
}

static bool varies(const Spectral *spectrum) { return spectrum->form != SPECTRUM_FLAT; }

bool depends_on_wavelength(const MediumRow *medium) {
    const Properties *own = &medium->own;
    return medium->has_make_up || varies(&own->mua) || varies(&own->scattering) ||
           varies(&own->g) || varies(&own->n) || varies(&medium->fluorophore_mua);
}

/* ---- At one wavelength ---- */

static double absorption_at(const MediumRow *medium, double nm) {
    double mua = spectrum_at(&medium->own.mua, nm);
    for (Absorber i = 0; i < ABSORBERS; i++)
        if (medium->fractions[i] > 0 &&
            covers(child(medium->row, ABSORBER_KEYS[i]), absorber_range(i), nm))
            mua += medium->fractions[i] * absorber_mua(i, nm);
    return mua;
}

static double scattering_at(const MediumRow *medium, const Properties *properties, double g,
                            double nm) {
    double given = spectrum_at(&properties->scattering, nm);
    if (!properties->reduced || given == 0)
        return given;
    double mus = given / (1 - (isnan(medium->mean_cosine) ? g : medium->mean_cosine));
    if (!(mus <= MAX_MAGNITUDE))
        (void)refuse(properties->scattering.field, "0 where g is 1, since mus = musp / (1 - g)");
    return mus;
}

static double anisotropy_at(const MediumRow *medium, double nm) {
    return medium->phase_table.count ? medium->mean_cosine : spectrum_at(&medium->own.g, nm);
}

Medium medium_at_wavelength(const MediumRow *medium, double nm) {
    Medium at = {.mua = absorption_at(medium, nm), .g = anisotropy_at(medium, nm)};
    at.mus = scattering_at(medium, &medium->own, at.g, nm);
    at.n = spectrum_at(&medium->own.n, nm);
    return at;
}

/* Plain numbers are those of the excitation, and to take them for the emission too is a choice. */
static bool knows_emission(const MediumRow *medium, const Medium *swept) {
    const Properties *own = &medium->own;
    if (!is_empty(member(medium->row.json, "Emission")))
        return true;
    if (swept)
        return swept->mua == 0 && swept->mus == 0;
    return medium->has_make_up || varies(&own->mua) || varies(&own->scattering) ||
           (own->mua.value == 0 && own->scattering.value == 0);
}

Medium emission_medium(const MediumRow *medium, const Medium *swept, double nm) {
    if (!knows_emission(medium, swept))
        (void)complain(medium->row.log,
                       "%s does not say what it is for the fluorescence at %g nm: give it "
                       "\"Emission\": {\"mua\": ..., \"mus\": ...}, or \"Emission\": \"same\"",
                       medium->row.path, nm);
    const Properties *given = &medium->emission;
    Medium at = swept ? *swept : (Medium){0};
    if (given->mua.field.json || !swept)
        at.mua = given->mua.field.json ? spectrum_at(&given->mua, nm) : absorption_at(medium, nm);
    if (given->g.field.json || !swept)
        at.g = given->g.field.json ? spectrum_at(&given->g, nm) : anisotropy_at(medium, nm);
    if (given->scattering.field.json || !swept)
        at.mus =
            scattering_at(medium, given->scattering.field.json ? given : &medium->own, at.g, nm);
    if (given->n.field.json || !swept)
        at.n = spectrum_at(given->n.field.json ? &given->n : &medium->own.n, nm);
    if (varies(&medium->fluorophore_mua))
        at.mua += spectrum_at(&medium->fluorophore_mua, nm);
    return at;
}
