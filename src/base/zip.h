/* The compressions of JData arrays. */
#ifndef TURBID_BASE_ZIP_H
#define TURBID_BASE_ZIP_H

/* In the order of -Z. */
typedef enum { ZIP_ZLIB, ZIP_GZIP, ZIP_BASE64, ZIP_LZIP, ZIP_LZMA, ZIP_LZ4, ZIP_LZ4HC } Zip;
/* Indexed by Zip and ended by NULL. */
extern const char *const ZIP_NAMES[];

#endif
