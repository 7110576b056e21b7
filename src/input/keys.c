#include "input/keys.h"

#include "input/text.h"

#include <stdio.h>
#include <strings.h>

const char *const DOCUMENT_KEYS[] = {"Session", "Forward", "Domain", "Optode", "Shapes", NULL};
const char *const SESSION_KEYS[] = {"ID",
                                    "Photons",
                                    "RNGSeed",
                                    "RootPath",
                                    "DoMismatch",
                                    "BCFlags",
                                    "DoSaveVolume",
                                    "DoNormalize",
                                    "DoPartialPath",
                                    "DoSaveRef",
                                    "DoSaveExit",
                                    "DoDCS",
                                    "DoSaveSeed",
                                    "DoSpecular",
                                    "DoAutoThread",
                                    "MaxDetPhoton",
                                    "MinEnergy",
                                    "DebugFlag",
                                    "SaveDataMask",
                                    "OutputFormat",
                                    "OutputType",
                                    "Repeat",
                                    "Compression",
                                    "MaxEvents",
                                    "GScatter",
                                    "VoidTime",
                                    "MaxVoidStep",
                                    "MaxJumpDebug",
                                    "TrajStokes",
                                    "ReplayFile",
                                    "ReplayDetector",
                                    "Replay",
                                    "Uncertainty",
                                    "TargetError",
                                    "TargetPeakShare",
                                    "TargetDetector",
                                    "Runtime",
                                    "Precision",
                                    "Threads",
                                    "Devices",
                                    "Workload",
                                    "WorkItems",
                                    "GroupSize",
                                    "GateGroup",
                                    "OptLevel",
                                    "CompilerOptions",
                                    "KernelFile",
                                    "Shard",
                                    "Checkpoint",
                                    "Resume",
                                    "Strict",
                                    NULL};
const char *const REPLAY_KEYS[] = {"Seeds", NULL};
const char *const FORWARD_KEYS[] = {"T0", "T1", "Dt", NULL};
const char *const DOMAIN_KEYS[] = {"Dim",         "VolumeFile", "VolumeRoot", "RowMajor",
                                   "MediaFormat", "LengthUnit", "Step",       "OriginType",
                                   "Media",       "MieScatter", "InverseCDF", "CacheBoxP0",
                                   "CacheBoxP1",  "VoxelSize",  "Dx",         "Dy",
                                   "Dz",          "Affine",     "NIfTI",      NULL};
const char *const OPTODE_KEYS[] = {"Source", "Detector", NULL};
const char *const MEDIUM_KEYS[] = {"mua", "mus", "g", "n", NULL};
const char *const SPHERES_KEYS[] = {"mua", "radius", "rho", "nsph", "nmed", NULL};
const char *const SOURCE_KEYS[] = {"Type",       "Pos",    "Weight",          "Dir", "Param1",
                                   "Param2",     "SrcNum", "Pattern",         "ID",  "Frequency",
                                   "WaveLength", "IQUV",   "AngleInverseCDF", NULL};
const char *const PATTERN_KEYS[] = {"Nx", "Ny", "Nz", "Data", NULL};
const char *const DETECTOR_KEYS[] = {"Pos", "R", "Dir", "NA", NULL};

const char *const SOURCE_NAMES[] = {
    "pencil",   "isotropic",   "cone",   "arcsine", "zgaussian", "disk",        "ring",
    "gaussian", "hyperboloid", "planar", "pattern", "fourier",   "pencilarray", "pattern3d",
    "fourierx", "fourierx2d",  "line",   "slit",    NULL};
const char *const SHAPE_NAMES[] = {"Name",   "Origin",   "Grid",    "Box",        "Subgrid",
                                   "Sphere", "Cylinder", "XLayers", "YLayers",    "ZLayers",
                                   "XSlabs", "YSlabs",   "ZSlabs",  "UpperSpace", NULL};
const char *const MEDIA_FORMAT_NAMES[] = {"byte",      "short",       "integer",   "asgn_float",
                                          "svmc",      "mixlabel",    "labelplus", "muamus_float",
                                          "mua_float", "muamus_half", "asgn_byte", "muamus_short",
                                          NULL};
const char *const OUTPUT_FORMAT_NAMES[] = {"h5",  "mc2",  "nii",  "hdr", "ubj",
                                           "tx3", "jnii", "bnii", NULL};
const char *const PRECISION_NAMES[] = {"fp32", "fp16", NULL};
const char *const RUNTIME_NAMES[] = {"auto", "cuda", "opencl", "hip", "cpu", NULL};
const char *const OUTPUT_TYPE_NAMES[] = {"x",
                                         "f",
                                         "e",
                                         "l",
                                         "j",
                                         "p",
                                         "m",
                                         "t",
                                         "b",
                                         "r",
                                         "s",
                                         "a",
                                         "d",
                                         "u",
                                         "v",
                                         "w",
                                         "q",
                                         "flux",
                                         "fluence",
                                         "energy",
                                         "absorption",
                                         "length",
                                         "pathlength",
                                         "jacobian",
                                         "wl",
                                         "nscat",
                                         "wp",
                                         "wm",
                                         "wltof",
                                         "wptof",
                                         "rf",
                                         "rfmus",
                                         "adjoint",
                                         "adjoint_dcoeff",
                                         "adjoint_mus",
                                         "adjoint_musp",
                                         "adjoint_mua_d",
                                         "adjoint_mua_musp",
                                         NULL};
const char OUTPUT_TYPE_LETTERS[] = "xfeljpmtbrsaduvwq"
                                   "xfeelljjppmtbrsaduvwq";
_Static_assert(sizeof OUTPUT_TYPE_LETTERS == sizeof OUTPUT_TYPE_NAMES / sizeof(char *),
               "a letter for each name");
_Static_assert(sizeof SOURCE_NAMES / sizeof(char *) == SOURCE_TYPES + 1, "a name for each type");

bool is_remark_key(const char *key) {
    return *key == '_' || strcasecmp(key, "Help") == 0 || strcasecmp(key, "Name") == 0 ||
           strcasecmp(key, "$schema") == 0;
}

static int find_key(const char *key, const char *const *known) {
    for (int i = 0; known[i]; i++)
        if (strcasecmp(key, known[i]) == 0)
            return i;
    return -1;
}

static void warn_unknown(Field object, const char *key, const char *const *known) {
    static const struct {
        const char *path;
        const char *const *keys;
    } homes[] = {{"Session", SESSION_KEYS},      {"Forward", FORWARD_KEYS},
                 {"Domain", DOMAIN_KEYS},        {"Optode", OPTODE_KEYS},
                 {"Optode.Source", SOURCE_KEYS}, {"the top level", DOCUMENT_KEYS}};
    char hint[80] = "";
    const char *nearest = nearest_name(key, known);
    if (nearest)
        (void)snprintf(hint, sizeof hint, ": did you mean %s?", nearest);
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++)
        if (find_key(key, homes[i].keys) >= 0)
            (void)snprintf(hint, sizeof hint, ": it belongs in %s", homes[i].path);
    (void)warn(object.log, "the unknown key %s%s%.60s is ignored%s", object.path,
               *object.path ? "." : "", key, hint);
}

void check_keys(Field object, const char *const *known) {
    _Static_assert(sizeof SESSION_KEYS / sizeof(char *) <= 64, "a bit for each key");
    if (!cJSON_IsObject(object.json)) {
        (void)refuse(object, "an object, {...}");
        return;
    }
    uint64_t seen = 0;
    for (const cJSON *item = object.json->child; item && all_well(object.log); item = item->next) {
        int index = find_key(item->string, known);
        if (index < 0) {
            if (!is_remark_key(item->string))
                warn_unknown(object, item->string, known);
            continue;
        }
        if (seen >> index & 1)
            (void)warn(object.log, "%s is given twice; the first is used",
                       child(object, known[index]).path);
        else if (cJSON_IsNull(item)) /* some writers turn NaN into it */
            (void)warn(object.log, "%s is null, and is read as left out",
                       child(object, known[index]).path);
        seen |= UINT64_C(1) << index;
    }
}
