/* Every key of a document, in the order of the dump, which scripts written for MCX rely on.
 *
 * A row with AT() needs no other code: the reader checks the value and stores it in that member of
 * the Simulation, and the dump writes it back. The row also gives the key its flag, its line of
 * help, its place in doc/input.schema.json and the hint for a misspelling. */
#include "input/keys.h"

#include "compat/output_types.h"
#include "formats/jdata/codec.h"

#include <stddef.h>

/* clang-format off */
const char *const SPHERES_KEYS[] = {"mua", "radius", "rho", "nsph", "nmed", NULL};
const char *const PATTERN_KEYS[] = {"Nx", "Ny", "Nz", "Data", NULL};
const char *const DETECTOR_KEYS[] = {"Pos", "R", "Dir", "NA", NULL};
const char *const LAYER_KEYS[] = {"Thickness", "Tag", NULL};

#define SOURCE_NAME(type, name, traits) name,
const char *const SOURCE_NAMES[] = {SOURCE_LIST(SOURCE_NAME) NULL};
const char *const SHAPE_NAMES[] = {
    "Name", "Origin", "Grid", "Box", "Subgrid", "Sphere", "Cylinder", "XLayers", "YLayers",
    "ZLayers", "XSlabs", "YSlabs", "ZSlabs", "UpperSpace", "Mesh", NULL};
const char *const OUTPUT_FORMAT_NAMES[] = {
    "h5", "mc2", "nii", "hdr", "ubj", "tx3", "jnii", "bnii", NULL};
static const char *const FRAME_NAMES[] = {"grid", "scanner", NULL};
static const char *const DIALECT_NAMES[] = {"mcxcl", "mcx", NULL};
static const char *const SURFACE_NAMES[] = {"smooth", "voxel", NULL};
static const char *const PRECISION_NAMES[] = {"fp32", "fp16", NULL};
static const char *const RUNTIME_NAMES[] = {"auto", "cuda", "opencl", "hip", "cpu", NULL};

/* The type, with its range and then its default. A choice's default is its first name. */
#define NONE NAN
#define SWITCH(on) .type = KEY_SWITCH, .usual = (on)
#define LEVEL(high, value) .type = KEY_LEVEL, .range = {0, high, true}, .usual = (value)
#define INTEGER(low, high, value) .type = KEY_INTEGER, .range = {low, high, true}, .usual = (value)
#define REAL(low, high, value) .type = KEY_REAL, .range = {low, high, false}, .usual = (value)
#define REALS(low, high) .type = KEY_REALS, .range = {low, high, false}, .usual = NONE
#define CHOICE(list) .type = KEY_CHOICE, .names = (list)
#define LETTERS(text, bits) .type = KEY_LETTERS, .letters = (text), .usual = (bits)
#define TEXT .type = KEY_TEXT, .usual = NONE
#define SECTION .type = KEY_SECTION, .usual = NONE
#define COMPOUND .type = KEY_COMPOUND, .usual = NONE

#define PHYSICS .effect = EFFECT_PHYSICS
#define RESULT .effect = EFFECT_RESULT
#define STATED .stated = true
#define FLAG(topic, letter, name, value) .flag = {#topic, letter, name, value}
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name takes none */
#define AT(name) .offset = offsetof(Simulation, name), .storage = _Generic(((Simulation *)0)->name, \
    bool: STORE_BOOL, int: STORE_INT, unsigned: STORE_UNSIGNED, uint64_t: STORE_UINT64,          \
    double: STORE_DOUBLE, char *: STORE_TEXT)

const Key KEYS[] = {
    {"Session", SECTION, RESULT, .help = "What to run and what to keep"},
    {"Session.ID", TEXT, AT(output.stem), FLAG(output, "-s", "--session", "STEM"),
     .pmcx = "session", .help = "The output files' name, without a suffix"},
    {"Session.Photons", REAL(0, MAX_PHOTONS, NONE), RESULT, FLAG(physics, "-n", "--photon", "N"),
     .pmcx = "nphoton", .help = "Photons to launch, such as 1e8"},
    {"Session.RNGSeed", INTEGER(-9e15, 9e15, -1), PHYSICS, STATED,
     FLAG(physics, "-E", "--seed", "SEED|FILE"), .pmcx = "seed",
     .help = "The random seed; 0 or less takes it from the clock. After -E, a file is replayed"},
    {"Session.DoMismatch", SWITCH(true), AT(scene.fresnel), PHYSICS, STATED,
     FLAG(physics, "-b", "--reflect", "[0|1]"), .pmcx = "isreflect",
     .help = "Reflect and refract where the index changes"},
    {"Session.DoSaveVolume", SWITCH(true), AT(tallies.save_volume), PHYSICS, STATED,
     FLAG(output, "-S", "--save2pt", "[0|1]"), .pmcx = "issave2pt", .help = "Save the volume"},
    {"Session.DoNormalize", LEVEL(2, 1), AT(output.normalize), RESULT, STATED,
     FLAG(output, "-U", "--normalize", "[0|1|2]"), .pmcx = "isnormalized",
     .help = "Divide by the launched energy; 2 leaves reflectance raw"},
    {"Session.DoPartialPath", LEVEL(3, 1), PHYSICS, STATED,
     FLAG(detection, "-d", "--savedet", "[0|1|3]"), .pmcx = "issavedet",
     .help = "Record detected photons; 3 stops once there are MaxDetPhoton (-H) of them"},
    /* MCX gives numbers above 1 other meanings, so they must not pass for true. */
    {"Session.DoSaveRef", LEVEL(1, 0), AT(tallies.save_reflectance), PHYSICS, STATED,
     FLAG(output, "-X", "--saveref", "[0|1]"), .pmcx = "issaveref",
     .help = "Save diffuse reflectance in the empty voxels at the surface"},
    {"Session.DoSaveExit", SWITCH(false), PHYSICS, STATED,
     FLAG(detection, "-x", "--saveexit", "[0|1]"), .pmcx = "issaveexit",
     .help = "Give detected photons the columns X and V; -x also turns detection on"},
    {"Session.DoSaveSeed", SWITCH(false), AT(tallies.save_seeds), PHYSICS, STATED,
     FLAG(detection, "-q", "--saveseed", "[0|1]"), .pmcx = "issaveseed",
     .help = "Keep what a replay of the detected photons needs"},
    {"Session.DoAutoThread", SWITCH(true), STATED, FLAG(tuning, "-A", "--autopilot", "[0|1]"),
     .pmcx = "autopilot", .help = "Choose the launch shape automatically"},
    {"Session.DoDCS", SWITCH(false), PHYSICS, STATED, FLAG(detection, "-m", "--momentum", "[0|1]"),
     .pmcx = "ismomentum",
     .help = "Give detected photons the column M; -m also turns detection on"},
    {"Session.DoSpecular", SWITCH(true), AT(scene.specular), PHYSICS, STATED,
     FLAG(physics, "-V", "--specular", "[0|1]"), .pmcx = "isspecular",
     .help = "Reflect and refract light that enters from outside"},
    {"Session.SpecularOnSurface", SWITCH(NONE), AT(scene.specular_on_surface), PHYSICS, STATED,
     .help = "Do so for a source exactly on a face such as z = 0 too (default: if DoSpecular is "
             "given, or with Layers)"},
    {"Session.RootPath", TEXT, FLAG(input, NULL, "--root", "DIR"),
     .help = "The folder of the outputs; --root makes it that of the volume file too"},
    {"Session.DebugFlag", LETTERS("RMPT", 0), PHYSICS, STATED,
     FLAG(output, "-D", "--debug", "LETTERS"), .pmcx = "debuglevel",
     .help = "M save trajectories, T only trajectories, P progress bar even without a terminal, "
             "R fill the volume with random numbers"},
    {"Session.SaveDataMask", LETTERS("DSPMXVWIB", 0), AT(tallies.columns), PHYSICS, STATED,
     FLAG(detection, "-w", "--savedetflag", "LETTERS"), .pmcx = "savedetflag",
     .help = "Columns: D detector, S scatterings, P partial paths, M momentum transfer, X exit "
             "point, V exit direction, W launch weight, I Stokes vector, B branch (default DP)"},
    {"Session.OutputFormat", CHOICE(OUTPUT_FORMAT_NAMES), AT(output.format), STATED,
     FLAG(output, "-F", "--outputformat", "FORMAT"), .pmcx = "outputformat",
     .help = "h5, jnii, bnii, nii, hdr, mc2, tx3 or ubj"},
    {"Session.OutputType", CHOICE(OUTPUT_TYPE_NAMES), PHYSICS, STATED,
     FLAG(output, "-O", "--outputtype", "TYPE"), .pmcx = "outputtype",
     .help = "x fluence rate, f fluence, e absorbed energy, l path length; replay: j p m t b r s; "
             "adjoint: a d u v w q. The key may list several of f or x, e and l, or else j and p"},
    {"Session.Wavelengths", REALS(100, 1e6), PHYSICS,
     .help = "In nm. All the photons run at each, and the results gain an axis for them"},
    {"Session.Region", COMPOUND, PHYSICS,
     .help = "Tally only the box between two corners, [[x0, y0, z0], [x1, y1, z1]]"},
    {"Session.Binning", COMPOUND, PHYSICS, FLAG(output, NULL, "--binning", "N"),
     .help = "Join this many voxels along each axis into one bin of the volume"},
    {"Session.Tallies", COMPOUND, PHYSICS,
     .help = "Reflectance, absorption, cameras, fibres and further readings, in mm, degrees and s"},
    {"Session.Derivatives", SWITCH(false), AT(tallies.differentiates), PHYSICS,
     FLAG(detection, NULL, "--derivatives", "[0|1]"),
     .help = "Differentiate the readings and the surface tallies by each medium's mua and mus"},
    {"Session.Sensitivity", COMPOUND, PHYSICS,
     .help = "In place of a volume, give each channel's reading and its derivatives by each voxel"},
    {"Session.BCFlags", TEXT, PHYSICS, FLAG(physics, "-B", "--bc", "FACES"), .pmcx = "bc",
     .help = "A letter for each of -x -y -z +x +y +z: _ as DoMismatch (-b) says, r Fresnel, a "
             "absorb, m mirror, c cyclic; then, optionally, 1 or 0 for whether each face detects"},
    {"Session.MaxDetPhoton", INTEGER(0, MAX_PHOTONS, NONE), AT(tallies.max_detected), PHYSICS, STATED,
     FLAG(detection, "-H", "--maxdetphoton", "N"), .pmcx = "maxdetphoton",
     .help = "Detected photons to keep (default: all; with DoPartialPath 3, 1e6; with several "
             "cases or wavelengths, none)"},
    {"Session.MinEnergy", REAL(0, MAX_MAGNITUDE, 0), AT(scene.min_weight), PHYSICS,
     FLAG(physics, "-e", "--minenergy", "WEIGHT"), .pmcx = "minenergy",
     .help = "Play Russian roulette below this weight (default 0: never)"},
    {"Session.MaxEvents", INTEGER(1, 4e9, 1e7), AT(scene.max_events), PHYSICS,
     .help = "A photon is cut short after this many events"},
    {"Session.GScatter", INTEGER(0, 1e15, NONE), PHYSICS, FLAG(physics, NULL, "--gscatter", "N"),
     .pmcx = "gscatter", .help = "Scatter isotropically after this many scatterings"},
    {"Session.VoidTime", SWITCH(true), AT(scene.void_time), PHYSICS,
     FLAG(physics, NULL, "--voidtime", "[0|1]"), .pmcx = "voidtime",
     .help = "Count the time from an outside source to the tissue"},
    {"Session.MaxVoidStep", INTEGER(1, 1e9, 1000), AT(scene.max_void_steps), PHYSICS,
     FLAG(physics, NULL, "--maxvoidstep", "N"), .pmcx = "maxvoidstep",
     .help = "Empty voxels that a photon may cross on its way in"},
    {"Session.MaxJumpDebug", INTEGER(1, MAX_PHOTONS, 1e7), AT(tallies.max_trajectory_points), PHYSICS,
     FLAG(output, NULL, "--maxjumpdebug", "N"), .pmcx = "maxjumpdebug",
     .help = "Trajectory points to keep"},
    {"Session.TrajStokes", SWITCH(false), AT(tallies.trajectory_stokes), PHYSICS,
     FLAG(output, NULL, "--trajstokes", "[0|1]"), .pmcx = "istrajstokes",
     .help = "Add the Stokes vector to trajectories"},
    {"Session.ReplayDetector", INTEGER(-1, MAX_DETECTORS, 0), AT(tallies.replay_detector), PHYSICS,
     FLAG(physics, "-Y", "--replaydet", "K"), .pmcx = "replaydet",
     .help = "Replay this detector; 0 adds all (default), -1 keeps them apart"},
    {"Session.Uncertainty", SWITCH(false), AT(tallies.uncertainty), PHYSICS,
     FLAG(batch, NULL, "--uncertainty", "[0|1]"), .pmcx = "uncertainty",
     .help = "Estimate standard errors"},
    {"Session.Repeat", INTEGER(-1e9, 1e9, 1), AT(run.repeat), RESULT,
     FLAG(physics, "-r", "--repeat", "R"), .pmcx = "respin",
     .help = "Launch this many times the photons; a negative number leaves them as they are"},
    {"Session.Compression", CHOICE(ZIP_NAMES), .range = {0, ZIP_LZ4HC, true}, AT(output.zip),
     FLAG(output, "-Z", "--zip", "METHOD"),
     .help = "For JData arrays: zlib, gzip, base64, lzip, lzma, lz4 or lz4hc"},
    {"Session.Dialect", CHOICE(DIALECT_NAMES), AT(output.dialect),
     .help = "Whose JData files of photons to write: mcxcl's .jdat, or mcx's .jdt and .jdb"},
    {"Session.TargetError", REAL(0, 1, 0), AT(run.target.error), RESULT,
     FLAG(batch, NULL, "--target-error", "X"), .pmcx = "targeterror",
     .help = "Stop at this relative standard error; without a volume, of every source and detector "
             "pair"},
    {"Session.TargetPeakShare", REAL(0, 1, 0.01), AT(run.target.peak_share), RESULT,
     FLAG(batch, NULL, "--target-share", "X"),
     .help = "Judge the error of the voxels, or of the gates of a reading, above this share of the "
             "peak"},
    {"Session.TargetDetector", INTEGER(0, MAX_DETECTORS, 0), AT(run.target.detector), RESULT,
     .help = "Judge this detector's pairs instead. Without a volume, 0 judges all pairs"},
    {"Session.Importance", CHOICE(IMPORTANCE_CHOICES), PHYSICS, STATED,
     FLAG(batch, NULL, "--importance", "GOAL"), .pmcx = "importance",
     .help = "Split photons toward the detectors or the volume's faint parts, or none. Unless it "
             "is given, --target-error chooses"},
    {"Session.SaveImportance", SWITCH(false), AT(tallies.importance.save_map), RESULT,
     FLAG(batch, NULL, "--save-importance", "[0|1]"), .help = "Save the importance map too"},
    {"Session.ReplayFile", TEXT, RESULT, .help = "Detected photons to replay"},
    {"Session.Replay", SECTION, RESULT, .help = "Photons to replay, in place of ReplayFile"},
    {"Session.Replay.Seeds", COMPOUND, RESULT, .help = "uint8 [photon, 16]"},
    {"Session.Runtime", CHOICE(RUNTIME_NAMES), AT(run.runtime),
     FLAG(devices, NULL, "--runtime", "NAME"), .pmcx = "runtime",
     .help = "auto, cuda, opencl, hip or cpu"},
    {"Session.Precision", CHOICE(PRECISION_NAMES), AT(run.precision), RESULT,
     FLAG(devices, NULL, "--precision", "NAME"), .pmcx = "precision", .help = "fp32 or fp16"},
    {"Session.Threads", INTEGER(0, 4096, 0), AT(run.cpu_threads),
     FLAG(devices, NULL, "--threads", "N"), .pmcx = "threads",
     .help = "CPU threads (default: one for each usable core)"},
    {"Session.Devices", TEXT, AT(run.devices), FLAG(devices, "-G", "--gpu", "DEVICES"),
     .pmcx = "gpuid", .help = "A device's number from -L, a list (1,3) or a mask (101)"},
    {"Session.Workload", REALS(0, MAX_MAGNITUDE), FLAG(devices, "-W", "--workload", "SHARES"),
     .pmcx = "workload",
     .help = "Fixed shares of the photons, such as 3,1 (default: as devices finish)"},
    {"Session.WorkItems", INTEGER(0, 1 << 30, 0), AT(run.work_items),
     FLAG(tuning, "-t", "--thread", "N"), .pmcx = "nthread",
     .help = "Work-items in a launch, with DoAutoThread off (-A 0)"},
    {"Session.GroupSize", INTEGER(0, 1 << 16, 0), AT(run.group_size),
     FLAG(tuning, "-T", "--blocksize", "N"), .pmcx = "nblocksize",
     .help = "Work-items in a group, with DoAutoThread off (-A 0)"},
    {"Session.GateGroup", INTEGER(0, 1e9, 0), AT(run.gate_group),
     FLAG(tuning, "-g", "--gategroup", "N"), .pmcx = "maxgate",
     .help = "Time gates held on a device at once (default: as many as fit)"},
    {"Session.OptLevel", INTEGER(0, 4, 3), FLAG(tuning, "-o", "--optlevel", "LEVEL"),
     .pmcx = "optlevel", .help = "0 uses strict maths; 1 to 4 are all alike"},
    {"Session.CompilerOptions", TEXT, AT(run.compiler_options),
     FLAG(tuning, "-J", "--compileropt", "OPTIONS"),
     .help = "Add options for the kernel's compiler; -DUSE_HALF means fp16"},
    {"Session.KernelFile", TEXT, RESULT, FLAG(tuning, "-k", "--kernel", "FILE"),
     .pmcx = "kernelfile",
     .help = "Compile this edited copy of the kernel. After -k, a number means --voidtime"},
    {"Session.Shard", TEXT, RESULT, FLAG(batch, NULL, "--shard", "I/N"),
     .help = "I/N: run part I (from 0) of N into STEM.shardI.h5"},
    {"Session.Checkpoint", REAL(0, 1e9, 0), AT(run.checkpoint_seconds),
     FLAG(batch, NULL, "--checkpoint", "SECONDS"), .pmcx = "checkpoint",
     .help = "Seconds between checkpoints"},
    {"Session.Resume", SWITCH(false), AT(run.resume), FLAG(batch, NULL, "--resume", "[0|1]"),
     .pmcx = "resume", .help = "Carry on from the checkpoint, if there is one"},
    {"Session.Strict", SWITCH(false), AT(run.strict), FLAG(input, NULL, "--strict", "[0|1]"),
     .pmcx = "strict", .help = "Treat warnings as errors"},

    {"Forward", SECTION, PHYSICS, .help = "The time gates. Without it, a steady state"},
    {"Forward.T0", REAL(-1e15, 1e15, 0), AT(tallies.time_start), PHYSICS, STATED, .pmcx = "tstart",
     .help = "The start of the first gate, in s"},
    {"Forward.T1", REAL(1e-21, 1e15, NONE), PHYSICS, .pmcx = "tend",
     .help = "The end of the last gate, in s. Absent or \"_Inf_\": a steady state"},
    {"Forward.Dt", REAL(1e-21, 1e15, NONE), AT(tallies.gate_width), PHYSICS, .pmcx = "tstep",
     .help = "A gate's width in s, by which the fluence rate is divided (default: T1 - T0, or "
             "5e-9 in a steady state)"},

    {"Domain", SECTION, PHYSICS, .help = "The volume and its media"},
    {"Domain.MediaFormat", CHOICE(MEDIA_FORMAT_NAMES), PHYSICS, STATED,
     FLAG(input, "-K", "--mediabyte", "FORMAT"),
     .help = "What a voxel holds: byte, short, integer, muamus_float, svmc and others"},
    {"Domain.LengthUnit", REAL(1e-9, 1e9, 1), PHYSICS, STATED,
     FLAG(input, "-u", "--unitinmm", "MM"), .pmcx = "unitinmm",
     .help = "A voxel's edge in mm. The key may list three, along x, y and z"},
    {"Domain.Media", COMPOUND, PHYSICS, .pmcx = "prop",
     .help = "Row m describes label m; row 0 is the outside. mua and mus in 1/mm"},
    {"Domain.Cases", COMPOUND, PHYSICS,
     .help = "[case, label, 4]: mua, mus, g and n in place of those of Media. All the photons run in "
             "each case, and the results gain an axis for them"},
    {"Domain.Layers", COMPOUND, PHYSICS, .pmcx = "layers",
     .help = "Exact layers from the top down, endless sideways, in place of a volume"},
    {"Domain.Dim", COMPOUND, PHYSICS, .help = "Voxels along x, y and z"},
    {"Domain.OriginType", SWITCH(false), PHYSICS, STATED, FLAG(input, "-z", "--srcfrom0", "[0|1]"),
     .pmcx = "issrcfrom0",
     .help = "The grid's corner is (0,0,0), not (1,1,1); -z 0 leaves it to the input"},
    {"Domain.Surfaces", CHOICE(SURFACE_NAMES), AT(scene.staircase), PHYSICS, STATED,
     FLAG(physics, NULL, "--surfaces", "KIND"), .pmcx = "surfaces",
     .help = "smooth: true surfaces and clear cavities (default); voxel: the staircase, as in MCX"},
    {"Domain.Affine", COMPOUND, RESULT,
     .help = "From voxel numbers, counted from 0, to the world in mm. It places the results, and "
             "the optodes in the scanner's Frame"},
    {"Domain.NIfTI", COMPOUND, .help = "What else a NIfTI header says beside Affine"},
    {"Domain.InverseCDF", REALS(-1, 1), PHYSICS, .pmcx = "invcdf",
     .help = "Quantiles of the cosine of the deflection"},
    {"Domain.MieScatter", COMPOUND, PHYSICS, .pmcx = "polprop",
     .help = "Spheres for polarised light; row m describes label m + 1. 1/mm, um, 1/um^3"},
    {"Domain.VolumeFile", TEXT, PHYSICS,
     .help = "Raw values, .nii, .nii.gz, .hdr, .img, .jnii, .bnii, .json, .npy, .mat[:variable] "
             "or .h5[:/dataset]"},
    {"Domain.VolumeRoot", TEXT, PHYSICS, .help = "The folder of VolumeFile"},
    {"Domain.RowMajor", SWITCH(false), PHYSICS, FLAG(input, "-a", "--array", "[0|1]"),
     .help = "A raw or HDF5 volume has z fastest (C order), not x"},
    {"Domain.Step", COMPOUND, PHYSICS, .pmcx = "steps",
     .help = "A voxel's three edges in mm, if LengthUnit is 1"},
    {"Domain.VoxelSize", COMPOUND, PHYSICS, .help = "The same as Step"},
    {"Domain.Dx", COMPOUND, PHYSICS, .help = "A voxel's edge along x in mm; without Dy and Dz, a cube's"},
    {"Domain.Dy", COMPOUND, PHYSICS, .help = "See Dx"},
    {"Domain.Dz", COMPOUND, PHYSICS, .help = "See Dx"},
    {"Domain.CacheBoxP0", COMPOUND, .help = "Accepted and ignored"},
    {"Domain.CacheBoxP1", COMPOUND, .help = "Accepted and ignored"},

    {"Optode", SECTION, PHYSICS, .help = "Sources and detectors"},
    {"Optode.Frame", CHOICE(FRAME_NAMES), PHYSICS, .pmcx = "frame",
     .help = "What optodes are given in: grid, in voxels, or scanner, in mm by the volume's affine"},
    {"Optode.Snap", SWITCH(false), PHYSICS, .pmcx = "snap",
     .help = "Put each optode on the nearest surface, and aim it along the normal"},
    {"Optode.Probe", COMPOUND, PHYSICS,
     .help = "A SNIRF file or lists of positions, in place of Source.Pos and Detector"},
    {"Optode.Source", SECTION, PHYSICS,
     .help = "For several, list one value for each in any of Pos, Dir and the parameters"},
    {"Optode.Source.Type", CHOICE(SOURCE_NAMES), PHYSICS, STATED, .pmcx = "srctype",
     .help = "The shape of the beam"},
    {"Optode.Source.Pos", COMPOUND, PHYSICS, .pmcx = "srcpos",
     .help = "x, y, z in voxels, and the weight"},
    {"Optode.Source.Dir", COMPOUND, PHYSICS, .pmcx = "srcdir",
     .help = "x, y, z and the focal length"},
    {"Optode.Source.Param1", COMPOUND, PHYSICS, .pmcx = "srcparam1", .help = "Depends on Type"},
    {"Optode.Source.Param2", COMPOUND, PHYSICS, .pmcx = "srcparam2", .help = "Depends on Type"},
    {"Optode.Source.Radius", COMPOUND, PHYSICS, .pmcx = "srcradius",
     .help = "Of a fiber's core, a diffuser or a round led, in mm"},
    {"Optode.Source.NA", COMPOUND, PHYSICS, .pmcx = "srcna",
     .help = "Of a fiber: n sin(angle) in the medium at its tip"},
    {"Optode.Source.Length", COMPOUND, PHYSICS, .pmcx = "srclength",
     .help = "Of a diffuser, along Dir and centred on Pos, in mm"},
    {"Optode.Source.HalfAngle", COMPOUND, PHYSICS, .pmcx = "srchalfangle",
     .help = "Where an led's intensity is halved, in degrees from Dir (default: 60, Lambertian)"},
    {"Optode.Source.Size", COMPOUND, PHYSICS, .pmcx = "srcsize",
     .help = "The two edges of a rectangular led, or the three of a map, in mm"},
    {"Optode.Source.Power", REAL(1e-15, 1e15, NONE), PHYSICS, .pmcx = "srcpower",
     FLAG(physics, NULL, "--power", "WATTS"),
     .help = "The incident power of a source of weight 1, in W; results are then in W/mm^2, W/mm^3 and W"},
    {"Optode.Source.Duration", REAL(1e-15, 1e9, NONE), PHYSICS, .pmcx = "srcduration",
     FLAG(physics, NULL, "--duration", "SECONDS"),
     .help = "How long that power shines, in s; results are then doses, with J in place of W"},
    {"Optode.Source.SrcNum", INTEGER(0, MAX_SOURCES, 1), AT(scene.pattern_count), PHYSICS, STATED,
     .pmcx = "srcnum", .help = "Patterns that share the photons"},
    {"Optode.Source.Pattern", COMPOUND, PHYSICS, .pmcx = "srcpattern",
     .help = "The weights of a pattern's pixels, or a map's volume or its file"},
    {"Optode.Source.ID", INTEGER(-2, MAX_SOURCES, 0), PHYSICS,
     FLAG(physics, NULL, "--srcid", "K"), .pmcx = "srcid",
     .help = "Run this source alone; 0 adds all (default), -1 keeps them apart, -2 also launches "
             "from the detectors"},
    {"Optode.Source.Frequency", REAL(0, 1e15, 0), AT(scene.frequency), PHYSICS, .pmcx = "omega",
     .pmcx_per_unit = 2 * M_PI, .help = "Of the modulation, in Hz"},
    {"Optode.Source.WaveLength", REAL(1 / MAX_MAGNITUDE, MAX_MAGNITUDE, NONE), PHYSICS,
     .pmcx = "lambda", .help = "In nm, for MieScatter, media with spectra and a correlation"},
    {"Optode.Source.IQUV", COMPOUND, PHYSICS, .pmcx = "srciquv",
     .help = "The Stokes vector at launch"},
    {"Optode.Source.AngleInverseCDF", REALS(0, 1), PHYSICS, .pmcx = "angleinvcdf",
     .help = "Quantiles of the launch angle over pi"},
    {"Optode.Source.Weight", REAL(-MAX_MAGNITUDE, MAX_MAGNITUDE, NONE), PHYSICS,
     .help = "The first source's weight, in place of the one in Pos"},
    {"Optode.Detector", COMPOUND, PHYSICS, .pmcx = "detpos",
     .help = "Balls that take the light which leaves within them"},
    {"Optode.SDMap", COMPOUND, RESULT, .pmcx = "sdmap",
     .help = "Rows of a source and a detector, from 1: the pairs that get an adjoint "
             "Jacobian, or the channels of Session.Sensitivity"},

    {"Shapes", COMPOUND, PHYSICS, .pmcx = "vol",
     .help = "Shapes painted in order, or the volume itself"},
    {.path = NULL}};
/* clang-format on */
