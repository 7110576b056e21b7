/* The compressions and the base64 that JData arrays use. */
#ifndef TURBID_FORMATS_JDATA_CODEC_H
#define TURBID_FORMATS_JDATA_CODEC_H

#include "base/text.h"
#include "base/zip.h"

/* One standard stream. zlib and gzip use all cores, and the bytes do not depend on how many there
 * are. ZIP_BASE64 copies. */
bool zip_encode(Zip zip, const void *data, size_t size, Bytes *packed, Log *log);
/* Fails if the stream is damaged or holds more than `limit` bytes. Memory grows with what the
 * stream really holds, so `limit` may come from an untrusted header. */
bool zip_decode(Zip zip, const void *data, size_t size, size_t limit, Bytes *plain, Log *log);

static inline size_t base64_length(size_t bytes) { return (bytes + 2) / 3 * 4; }
/* Writes that many letters, on all cores, and no zero byte. */
void base64_write(const void *data, size_t size, char *text);
bool base64_encode(const void *data, size_t size, Bytes *text, Log *log);
/* Skips white space and control characters. */
bool base64_decode(const char *text, size_t length, Bytes *plain, Log *log);

#endif
