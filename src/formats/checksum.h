/* A last line that holds the length and the CRC-32 of everything before it. HDF5 ignores bytes
 * past its own end, and may crash on a damaged file, so it sees only files whose checksum is right.
 */
#ifndef TURBID_FORMATS_CHECKSUM_H
#define TURBID_FORMATS_CHECKSUM_H

#include "base/file.h"

/* A failure is remembered, like that of file_write. */
void checksum_file(NewFile *file);
/* `what` names the kind of file that was expected. */
bool checksum_check(const char *path, const char *what, Log *log);

#endif
