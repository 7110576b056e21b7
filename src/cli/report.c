/* The library's JSON, as text for people and for the scripts that read MCX's. */
/* Lines that start in lower case, or with "MCX", are parsed by other programs: keep their form. */
#include "cli/console.h"

#include "cli/members.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum { LISTED_DETECTORS = 16, LISTED_PAIRS = 32, WORST_PAIRS = 8, LISTED_DEVICES = 16 };

/* ---- A result ---- */

static bool has_cases(const cJSON *summary) { return number(summary, "cases") > 1; }

static void report_counts(FILE *out, const cJSON *summary) {
    fprintf(out, "kernel complete:  \t%.0f ms\n", number(summary, "transport_ms"));
    const cJSON *points = member(summary, "trajectories"), *detected = member(summary, "detected");
    if (points)
        fprintf(out, "saved trajectory positions: %.0f, total: %.0f\n", number(points, "saved"),
                number(points, "count"));
    if (detected)
        fprintf(out, "detected %.0f photons, total: %.0f\n", number(detected, "count"),
                number(detected, "count"));
    const cJSON *normalizer;
    int source = 0;
    cJSON_ArrayForEach (normalizer, member(summary, "normalizers"))
        fprintf(out, "source %d, normalization factor alpha=%f\n", ++source,
                cJSON_GetNumberValue(normalizer));
}

/* The name comes from the input, which must neither drive the terminal nor add lines. */
static void report_saved(FILE *out, const char *path) {
    fputs("Saved ", out);
    for (; *path; path++)
        fputc((unsigned char)*path < ' ' ? '?' : *path, out);
    fputc('\n', out);
}

static void report_files(FILE *out, const cJSON *summary) {
    const cJSON *item;
    cJSON_ArrayForEach (item, member(summary, "compression"))
        fprintf(out, "compressing data [%s] ...compression ratio: %.1f%%\tafter encoding: %.1f%%\n",
                text(item, "method"), 100 * number(item, "ratio"),
                100 * number(item, "encoded_ratio"));
    cJSON_ArrayForEach (item, member(summary, "files"))
        report_saved(out, item->valuestring);
}

static void report_throughput(FILE *out, const cJSON *devices) {
    const cJSON *device;
    int listed = 0, count = cJSON_GetArraySize(devices);
    fprintf(out, "\nDevices:\n");
    cJSON_ArrayForEach (device, devices) {
        if (listed++ == LISTED_DEVICES) {
            fprintf(out, "  and %d more\n", count - LISTED_DEVICES);
            break;
        }
        fprintf(out, "  %s (%s, %s)", text(device, "name"), text(device, "runtime"),
                text(device, "precision"));
        if (count > 1)
            fprintf(out, " on %s", text(device, "host"));
        fprintf(out, ": %.0f photons, %.2f photon/ms\n", number(device, "photons"),
                number(device, "photons_per_ms"));
    }
}

static void print_share(FILE *out, const char *label, double share) {
    fprintf(out, "  %-16s%10.5f %%", label, 100 * share);
}

/* No label ends in a colon, which keeps `absorbed:` for the one line that scripts look for. */
static void report_energy(FILE *out, const cJSON *summary) {
    const cJSON *energy = member(summary, "energy");
    double launched = number(energy, "launched");
    if (launched == 0 || has_cases(summary))
        return;
    fprintf(out, "Energy, as a share of what was launched:\n");
    print_share(out, "absorbed", number(energy, "absorbed") / launched);
    if (!isnan(number(summary, "absorbed_fraction_error")))
        fprintf(out, " +- %.5f", 100 * number(summary, "absorbed_fraction_error"));
    fputc('\n', out);

    print_share(out, "escaped", number(energy, "escaped") / launched);
    static const char *const faces[] = {"-x", "-y", "-z", "+x", "+y", "+z"};
    for (int face = 0; face < 6; face++) {
        double part =
            cJSON_GetNumberValue(cJSON_GetArrayItem(member(energy, "escaped_faces"), face));
        if (part != 0)
            fprintf(out, "  %s %.2f", faces[face], 100 * part / launched);
    }
    if (number(energy, "escaped_inside") != 0)
        fprintf(out, "  empty voxels %.2f", 100 * number(energy, "escaped_inside") / launched);
    fputc('\n', out);

    static const char *const rare[][2] = {{"out_of_time", "out of time"},
                                          {"cut_short", "cut short"},
                                          {"roulette_loss", "roulette loss"},
                                          {"roulette_gain", "roulette gain"}};
    for (size_t i = 0; i < sizeof rare / sizeof *rare; i++) {
        if (number(energy, rare[i][0]) == 0)
            continue;
        print_share(out, rare[i][1], number(energy, rare[i][0]) / launched);
        fputc('\n', out);
    }
    double spent = number(energy, "absorbed") + number(energy, "escaped") +
                   number(energy, "out_of_time") + number(energy, "cut_short") +
                   number(energy, "roulette_loss");
    fprintf(out, "  %-16s%10.1e %%\n", "imbalance",
            100 * (launched + number(energy, "roulette_gain") - spent) / launched);
}

static void report_layers(FILE *out, const cJSON *summary) {
    static const char *const fates[][2] = {{"specular_fraction", "specular"},
                                           {"incident_reflected", "reflected"},
                                           {"incident_absorbed", "absorbed"},
                                           {"incident_transmitted", "transmitted"}};
    if (!member(summary, "incident_absorbed"))
        return;
    fprintf(out, "Layers, as a share of the incident light:\n");
    for (size_t i = 0; i < sizeof fates / sizeof *fates; i++) {
        print_share(out, fates[i][1], number(summary, fates[i][0]));
        fputc('\n', out);
    }
}

static void report_cases(FILE *out, const cJSON *summary) {
    static const struct {
        const char *key, *label;
        int width;
        double scale;
    } columns[] = {{"case", "case", 6, 1},
                   {"band", "band", 6, 1},
                   {"source", "source", 8, 1},
                   {"wavelength", "nm", 8, 1},
                   {"launched_fraction", "launched %", 13, 100},
                   {"absorbed_fraction", "absorbed %", 13, 100},
                   {"escaped_fraction", "escaped %", 13, 100},
                   {"out_of_time_fraction", "out of time %", 15, 100},
                   {"detected_weight", "all detectors", 15, 1}};
    const cJSON *rows = member(summary, "balance"), *row;
    if (!rows)
        return;
    fprintf(out, "Each case and band; /balance and /readings have more:\n");
    const cJSON *last = cJSON_GetArrayItem(rows, cJSON_GetArraySize(rows) - 1);
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        if (member(last, columns[i].key))
            fprintf(out, "%*s", columns[i].width, columns[i].label);
    cJSON_ArrayForEach (row, rows) {
        fputc('\n', out);
        for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
            if (member(row, columns[i].key))
                fprintf(out, "%*.5g", columns[i].width,
                        columns[i].scale * number(row, columns[i].key));
            else if (member(last, columns[i].key))
                fprintf(out, "%*s", columns[i].width, "-");
    }
    fputc('\n', out);
    double more = number(summary, "cases") - number(last, "case") - 1;
    if (more > 0)
        fprintf(out, "  and %.0f more cases\n", more);
}

/* Infinite without light, and NaN without error bars. */
static double relative_error(const cJSON *reading) {
    if (!member(reading, "weight_error"))
        return NAN;
    double error = number(reading, "weight_error") / fabs(number(reading, "weight"));
    return isnan(error) ? INFINITY : error;
}

static bool was_split(const cJSON *summary) {
    return strcmp(text(summary, "importance"), "none") != 0;
}

static void print_reading(FILE *out, const cJSON *reading, bool is_split) {
    if (number(reading, "detector") < 0)
        fprintf(out, "  faces");
    else
        fprintf(out, "  %5.0f", number(reading, "detector"));
    fprintf(out, " %12.0f %s  weight %.5e", number(reading, "count"),
            is_split ? "branches" : "photons", number(reading, "weight"));
    if (!isnan(number(reading, "weight_error")))
        fprintf(out, " +- %.1e", number(reading, "weight_error"));
    if (isfinite(relative_error(reading)))
        fprintf(out, " (%.2g %%)", 100 * relative_error(reading));
    if (is_split && isfinite(relative_error(reading)) && relative_error(reading) > 0)
        fprintf(out, ", effectively %.0f photons", pow(relative_error(reading), -2));
    fputc('\n', out);
}

static void report_detectors(FILE *out, const cJSON *summary) {
    const cJSON *detectors = member(summary, "detectors"), *detector;
    int listed = 0, count = cJSON_GetArraySize(detectors);
    double photons = 0, weight = 0;
    if (count && member(summary, "weight_units"))
        fprintf(out, "Detectors, with weights in %s:\n", text(summary, "weight_units"));
    else if (count)
        fprintf(out, "Detectors, with weights as a share of what was launched%s:\n",
                cJSON_IsTrue(member(summary, "saved_photons"))
                    ? " in the replay (not the baseline's signal)"
                    : "");
    cJSON_ArrayForEach (detector, detectors) {
        photons += number(detector, "count");
        weight += number(detector, "weight");
        if (listed++ < LISTED_DETECTORS)
            print_reading(out, detector, was_split(summary));
    }
    if (count > LISTED_DETECTORS)
        fprintf(out, "  and %d more\n", count - LISTED_DETECTORS);
    if (count > 1)
        fprintf(out, "    all %12.0f photons  weight %.5e\n", photons, weight);
}

static bool is_less_certain(const cJSON *a, const cJSON *b) {
    if (member(a, "weight_error"))
        return relative_error(a) > relative_error(b);
    return number(a, "count") < number(b, "count");
}

static void print_pair(FILE *out, const cJSON *pair, bool is_split) {
    fprintf(out, "  %5.0f", member(pair, "source") ? number(pair, "source") : 1);
    print_reading(out, pair, is_split);
}

static void print_least_certain(FILE *out, const cJSON *pairs, bool is_split) {
    const cJSON *worst[WORST_PAIRS] = {0}, *pair;
    cJSON_ArrayForEach (pair, pairs) {
        const cJSON *held = pair;
        for (int i = 0; held && i < WORST_PAIRS; i++)
            if (!worst[i] || is_less_certain(held, worst[i])) {
                const cJSON *displaced = worst[i];
                worst[i] = held;
                held = displaced;
            }
    }
    for (int i = 0; i < WORST_PAIRS && worst[i]; i++)
        print_pair(out, worst[i], is_split);
}

/* With one source each pair is a detector, and a short list of detectors has been printed already.
 */
static void report_pairs(FILE *out, const cJSON *summary) {
    const cJSON *pairs = member(summary, "pairs"), *pair;
    bool brief = cJSON_GetArraySize(pairs) > LISTED_PAIRS;
    if (!pairs) {
        pairs = member(summary, "detectors");
        brief = true;
        if (cJSON_GetArraySize(pairs) <= LISTED_DETECTORS)
            return;
    }
    fprintf(out, "Pairs of source and detector, with weights ");
    if (member(summary, "weight_units"))
        fprintf(out, "in %s", text(summary, "weight_units"));
    else
        fprintf(out, "as a share of what the source launched");
    if (brief) {
        fprintf(out, "; the least certain %d of %d:\n", WORST_PAIRS, cJSON_GetArraySize(pairs));
        print_least_certain(out, pairs, was_split(summary));
        return;
    }
    fputs(":\n", out);
    cJSON_ArrayForEach (pair, pairs)
        print_pair(out, pair, was_split(summary));
}

static void report_tallies(FILE *out, const cJSON *summary) {
    const cJSON *tally;
    cJSON_ArrayForEach (tally, member(summary, "tallies")) {
        fprintf(out, "/tallies/%s, %s: ", text(tally, "name"), text(tally, "quantity"));
        if (member(tally, "value"))
            fprintf(out, "%.5e", number(tally, "value"));
        else
            fprintf(out, "%.0f values", number(tally, "values"));
        if (member(tally, "value_error"))
            fprintf(out, " +- %.1e", number(tally, "value_error"));
        if (strcmp(text(tally, "units"), "1") != 0)
            fprintf(out, "%s %s", member(tally, "value") ? "" : " in", text(tally, "units"));
        fputc('\n', out);
    }
}

static void report_channels(FILE *out, const cJSON *summary) {
    const cJSON *channels = member(summary, "channels"), *channel;
    int listed = 0, count = cJSON_GetArraySize(channels);
    if (count)
        fprintf(out, "Channels, with readings as a share of what the source launched:\n");
    cJSON_ArrayForEach (channel, channels) {
        if (listed++ == LISTED_PAIRS) {
            fprintf(out, "  and %d more\n", count - LISTED_PAIRS);
            break;
        }
        fprintf(out, "  S%-3.0f D%-3.0f %5.1f mm", number(channel, "source"),
                number(channel, "detector"), number(channel, "separation"));
        if (number(channel, "wavelength") > 0)
            fprintf(out, "  %4g nm", number(channel, "wavelength"));
        fprintf(out, "  %.5e +- %.1e (%.2g %%)\n", number(channel, "weight"),
                number(channel, "weight_error"), 100 * relative_error(channel));
    }
}

static void report_importance(FILE *out, const cJSON *summary) {
    enum { FEW_PHOTONS = 100 };
    if (was_split(summary))
        fprintf(out, "Importance sampling served the %s; planning took %.0f ms\n",
                text(summary, "importance"), number(summary, "planning_ms"));
    if (member(summary, "planning_ms") || cJSON_IsTrue(member(summary, "saved_photons")))
        return;
    const cJSON *pairs = member(summary, "pairs"), *pair;
    int starved = 0;
    cJSON_ArrayForEach (pair, (pairs ? pairs : member(summary, "detectors")))
        starved += number(pair, "count") < FEW_PHOTONS;
    if (starved)
        fprintf(out,
                "%d of the readings %s on under %d photons; --importance detectors gives them far "
                "more for the same time\n",
                starved, starved == 1 ? "rests" : "rest", FEW_PHOTONS);
}

static void report_surfaces(FILE *out, const cJSON *summary) {
    double cuts = number(summary, "cut_voxels");
    bool cavity = cJSON_IsTrue(member(summary, "has_cavity"));
    if (strcmp(text(summary, "surfaces"), "smooth") != 0 || !(cuts > 0 || cavity))
        return;
    if (cuts > 0)
        fprintf(out, "Smooth surfaces cut %.0f voxels%s", cuts, cavity ? ", and light" : "");
    if (cavity)
        fprintf(out, "%s crosses closed cavities of label 0", cuts > 0 ? "" : "Light");
    fprintf(out, "; --surfaces voxel gives MCX's staircase\n");
}

static void report_ending(FILE *out, const cJSON *summary) {
    report_surfaces(out, summary);
    report_importance(out, summary);
    const char *end = text(summary, "end");
    if (number(summary, "specular_fraction") > 0)
        fprintf(out,
                "%.3g %% of the source's light was reflected on entry; results are per unit that "
                "entered\n",
                100 * number(summary, "specular_fraction"));
    double missed = number(summary, "missed_rays"),
           photons = number(summary, "photons") * fmax(number(summary, "cases"), 1);
    if (missed > 0)
        fprintf(out, "%.3g %% of the source's rays missed the volume and were drawn again\n",
                100 * missed / (missed + photons));
    if (member(summary, "target_error"))
        fprintf(
            out, "The target error of %g was %s: the largest relative error of the %s is %.3g\n",
            number(summary, "target_error"),
            strcmp(end, "target_reached") == 0 ? "reached" : "not reached within -n",
            text(summary, "target"),
            isnan(number(summary, "reached_error")) ? INFINITY : number(summary, "reached_error"));
    if (strcmp(end, "buffer_full") == 0)
        fprintf(out, "The run ended when the buffer of detected photons was full\n");
    fprintf(out, "Seed %.0f%s\n\n", number(summary, "seed"),
            cJSON_IsFalse(member(summary, "reproducible"))
                ? "; devices of different kinds took part, so a rerun agrees only statistically"
                : "");
}

static void print_absorbed(FILE *out, const cJSON *source) {
    fprintf(out, "total simulated energy: %.2f\tabsorbed: %.5f%%\n",
            number(source, "launched_energy"), 100 * number(source, "absorbed_fraction"));
}

static void report_totals(FILE *out, const cJSON *summary) {
    fprintf(out, "simulated %.0f photons (%.0f) with %d devices (repeat x%.0f)\n",
            number(summary, "photons"), number(summary, "photons"),
            cJSON_GetArraySize(member(summary, "devices")), number(summary, "repeat"));
    fprintf(out, "MCX simulation speed: %.2f photon/ms\n", number(summary, "photons_per_ms"));
    if (has_cases(summary))
        return;
    if (!cJSON_IsTrue(member(summary, "shared_patterns"))) {
        print_absorbed(out, summary);
        return;
    }
    const cJSON *source;
    int pattern = 0;
    cJSON_ArrayForEach (source, member(summary, "sources")) {
        fprintf(out, "source #%d ", ++pattern);
        print_absorbed(out, source);
    }
}

void report_result(FILE *out, const cJSON *summary) {
    report_counts(out, summary);
    report_files(out, summary);
    report_throughput(out, member(summary, "devices"));
    report_energy(out, summary);
    report_layers(out, summary);
    report_detectors(out, summary);
    report_pairs(out, summary);
    report_cases(out, summary);
    report_channels(out, summary);
    report_tallies(out, summary);
    report_ending(out, summary);
    report_totals(out, summary);
}

/* ---- The devices ---- */

static void report_device(FILE *out, const cJSON *device, double count) {
    bool gpu = cJSON_IsTrue(member(device, "gpu"));
    double units = number(device, "units"), group = number(device, "max_group_size");
    fprintf(out, "Device %.0f of %.0f: %s\n", number(device, "number"), count,
            text(device, "name"));
    fprintf(out, "  Kind          : %s device %s\n", gpu ? "GPU" : "CPU",
            text(device, "architecture"));
    fprintf(out, "  Toolchain     : %s\n", text(device, "toolchain"));
    if (*text(device, "bus_id"))
        fprintf(out, "  Bus           : %s\n", text(device, "bus_id"));
    fprintf(out, "  Precision     : fp32%s\n",
            cJSON_IsTrue(member(device, "fp16")) ? ", fp16" : "");
    fprintf(out, "  Compute units : %.0f\n", units);
    if (number(device, "l1_and_group_memory") > 0)
        fprintf(out, "  L1 and shared : %.0f B a unit\n", number(device, "l1_and_group_memory"));
    if (number(device, "l2_cache") > 0)
        fprintf(out, "  L2 cache      : %.0f B\n", number(device, "l2_cache"));
    fprintf(out, "  Global Memory : %.0f B\n", number(device, "memory"));
    /* Nominal, for scripts that expect them: the real shape depends on the compiled kernel. */
    fprintf(out, "  Auto-thread   : %.0f\n", gpu ? units * group : units);
    fprintf(out, "  Auto-block    : %.0f\n", gpu ? group : 1);
}

bool report_devices(FILE *out, const cJSON *listing, const char *only) {
    const cJSON *runtimes = member(listing, "runtimes"), *runtime, *device;
    bool found = false;
    cJSON_ArrayForEach (runtime, runtimes) {
        if (only && strcasecmp(only, text(runtime, "name")) != 0)
            continue;
        found = true;
        fprintf(out, "== Runtime %s ==\n", text(runtime, "name"));
        if (!cJSON_GetArraySize(member(runtime, "devices")))
            fprintf(out, "None: %s\n", text(runtime, "reason"));
        cJSON_ArrayForEach (device, member(runtime, "devices"))
            report_device(out, device, number(listing, "count"));
        fputc('\n', out);
    }
    return found;
}
