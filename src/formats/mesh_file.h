/* Surface meshes: STL, binary or text, and Wavefront OBJ. */
#ifndef TURBID_FORMATS_MESH_FILE_H
#define TURBID_FORMATS_MESH_FILE_H

#include "formats/jdata/array.h"

/* Gives [triangle, vertex, axis] in single precision, with one triangle or more. */
bool read_mesh_file(const char *path, Tensor *triangles, Log *log);

#endif
