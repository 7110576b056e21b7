/* The probe of a file in the Shared Near Infrared Spectroscopy Format, versions 1.0 and 1.1. */
#ifndef TURBID_FORMATS_SNIRF_H
#define TURBID_FORMATS_SNIRF_H

#include "base/log.h"

#include <cjson/cJSON.h>

/* An object of what the file holds, under SNIRF's own names, with its numbers left unchecked:
 *   sourcePos3D and detectorPos3D, or failing those sourcePos2D and detectorPos2D;
 *   wavelengths, LengthUnit, coordinateSystem and MNE_coordFrame, each if it is there;
 *   measurementList, with a row [source, detector, wavelength] for each column of the data. They
 *     count from 1, and a column such as HbO, which is of no one wavelength, lacks the third.
 * `recording` chooses the group /nirs<recording>; 0 takes the only one. */
cJSON *snirf_read_probe(const char *path, unsigned recording, Log *log);

#endif
