/* The standard cases, by which simulators of this kind are compared. */
#include "compat/benchmarks.h"

#include <stddef.h>

#define CUBE_MEDIA "\"Media\": [[0, 0, 1, 1], [0.005, 1, 0.01, 1.37], [0.002, 5, 0.9, 1]]"
#define CUBE_GRID "{\"Grid\": {\"Tag\": 1, \"Size\": [60, 60, 60]}}"

/* Every case is this one with some keys replaced. */
const char BENCHMARK_COMMON[] =
    "{\"Session\": {\"Photons\": 1e6, \"RNGSeed\": 1648335518, \"DoSpecular\": false},"
    " \"Forward\": {\"T0\": 0, \"T1\": 5e-9, \"Dt\": 5e-9},"
    " \"Domain\": {\"OriginType\": 1, \"Surfaces\": \"voxel\", " CUBE_MEDIA "},"
    " \"Optode\": {\"Source\": {\"Pos\": [29, 29, 0], \"Dir\": [0, 0, 1]},"
    "  \"Detector\": [[29, 19, 0, 1], [29, 39, 0, 1], [19, 29, 0, 1], [39, 29, 0, 1]]},"
    " \"Shapes\": [{\"Name\": \"cubic60\"}, {\"Origin\": [0, 0, 0]}, " CUBE_GRID "]}";

#define COARSE_CUBE(side, voxel_mm, source, detector)                                              \
    "{\"Session\": {\"RNGSeed\": -1, \"DoSaveVolume\": false, \"SaveDataMask\": \"XV\"},"          \
    " \"Domain\": {\"LengthUnit\": " voxel_mm ","                                                  \
    "  \"Media\": [[0, 0, 1, 1], [0.005, 1, 0, 1.37]]},"                                           \
    " \"Optode\": {\"Source\": {\"Pos\": [" source "]}, \"Detector\": [[" detector "]]},"          \
    " \"Shapes\": [{\"Grid\": {\"Tag\": 1, \"Size\": [" side ", " side ", " side "]}}]}"

const Benchmark BENCHMARKS[] = {
    {"cube60", "{\"Session\": {\"DoMismatch\": false}}"},
    {"cube60b", "{}"},
    {"cube60planar", "{\"Optode\": {\"Source\": {\"Type\": \"planar\", \"Pos\": [10, 10, -10],"
                     " \"Param1\": [40, 0, 0], \"Param2\": [0, 40, 0]}}}"},
    {"cubesph60b", "{\"Shapes\": [" CUBE_GRID ","
                   " {\"Sphere\": {\"Tag\": 2, \"O\": [30, 30, 30], \"R\": 15}}]}"},
    {"onecube", COARSE_CUBE("1", "60", "0.5, 0.5, 0", "0.5, 0.45, 0, 0.016666666666666666")},
    {"twocube", COARSE_CUBE("2", "30", "1, 1, 0", "1, 0.9, 0, 0.03333333333333333")},
    {"sphshells",
     "{\"Domain\": {\"Media\": [[0, 0, 1, 1], [0.02, 7, 0.89, 1.37], [0.004, 0.009, 0.89, 1.37],"
     "  [0.02, 9, 0.89, 1.37], [0.05, 0, 1, 1.37]]},"
     " \"Optode\": {\"Source\": {\"Pos\": [30, 30.1, 0]}, \"Detector\": []},"
     " \"Shapes\": [" CUBE_GRID ", {\"Sphere\": {\"Tag\": 2, \"O\": [30, 30, 30], \"R\": 25}},"
     "  {\"Sphere\": {\"Tag\": 3, \"O\": [30, 30, 30], \"R\": 23}},"
     "  {\"Sphere\": {\"Tag\": 4, \"O\": [30, 30, 30], \"R\": 10}}]}"},
    {"spherebox",
     "{\"Session\": {\"DoMismatch\": false, \"DoPartialPath\": false}, \"Forward\": {\"Dt\": "
     "1e-10},"
     " \"Domain\": {\"Media\": [[0, 0, 1, 1], [0.002, 1, 0.01, 1.37], [0.05, 5, 0.9, 1.37]]},"
     " \"Optode\": {\"Source\": {\"Pos\": [29.5, 29.5, 0]}},"
     " \"Shapes\": [" CUBE_GRID ", {\"Sphere\": {\"Tag\": 2, \"O\": [30, 30, 30], \"R\": 10}}]}"},
    {"skinvessel",
     "{\"Forward\": {\"T1\": 5e-8, \"Dt\": 5e-8},"
     " \"Domain\": {\"LengthUnit\": 0.005, \"Media\": [[1e-5, 0, 1, 1.37], [3.564e-5, 1, 1, 1.37],"
     "  [23.05426549, 9.398496241, 0.9, 1.37], [0.04584957865, 35.65405549, 0.9, 1.37],"
     "  [1.657237447, 37.59398496, 0.9, 1.37]]},"
     " \"Optode\": {\"Source\": {\"Type\": \"disk\", \"Pos\": [100, 100, 20], \"Param1\": [60]},"
     "  \"Detector\": []},"
     " \"Shapes\": [{\"Grid\": {\"Tag\": 1, \"Size\": [200, 200, 200]}},"
     "  {\"ZLayers\": [[1, 20, 1], [21, 32, 4], [33, 200, 3]]},"
     "  {\"Cylinder\": {\"Tag\": 2, \"C0\": [0, 100.5, 100.5], \"C1\": [200, 100.5, 100.5],"
     "   \"R\": 20}}]}"},
    {NULL, NULL}};
