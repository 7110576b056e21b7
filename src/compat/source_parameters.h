/* MCX describes every type of source by two vectors, Param1 and Param2. */
#ifndef TURBID_COMPAT_SOURCE_PARAMETERS_H
#define TURBID_COMPAT_SOURCE_PARAMETERS_H

#include "model/scene.h"

typedef struct {
    double first[4], second[4];
} SourceParameters;

/* What Param1 or Param2 must be, if it is not; otherwise NULL. With `lenient`, values pass that the
 * kernel can draw from, although not as their writer means them. */
const char *first_parameter_fault(const Source *source, const SourceParameters *given,
                                  const double aspect[3], bool lenient);
const char *second_parameter_fault(const Source *source, const SourceParameters *given,
                                   bool lenient);
/* Whether the type has no size without Param1, or no shape without Param2. */
bool needs_first_parameter(SourceType type);
bool needs_second_parameter(SourceType type);
/* Fills in the named parameters of a source that has its type, direction and focal length. */
void name_parameters(Source *source, const SourceParameters *given, const double aspect[3]);
/* How many of the two vectors begin with an edge, which is in grid coordinates. */
int edges_in_parameters(SourceType type);
/* Multiplies the other lengths by `factor`, for a change of frame that may be a mirroring. */
void rescale_parameters(SourceType type, SourceParameters *given, double factor, bool mirrored);

#endif
