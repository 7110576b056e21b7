/* Files as bytes and as text. */
#ifndef TURBID_BASE_TEXT_H
#define TURBID_BASE_TEXT_H

#include "base/log.h"

#include <stdio.h>

enum { MAX_TEXT_BYTES = 2000000000 };

/* Release `data` with free(). A zero byte follows the last one, so text can be used as it is. */
typedef struct {
    uint8_t *data;
    size_t size;
} Bytes;

/* Opens a file that is not a folder. `size`, unless NULL, receives its length. */
FILE *open_file(const char *path, uint64_t *size, Log *log);
/* The whole file as UTF-8, without its byte-order mark; "-" is standard input. */
char *read_text(const char *path, Log *log);
/* The same for bytes in memory. It takes over `bytes`. */
char *decode_text(Bytes bytes, const char *name, Log *log);

bool is_utf8(const char *text);
/* In any letter case. */
bool ends_with(const char *text, const char *ending);
/* Release with free(). */
char *format_text(Log *log, const char *format, ...) PRINTF_LIKE(2, 3);
/* The name that `word` is most likely meant to be, or NULL. `names` ends with NULL. */
const char *nearest_name(const char *word, const char *const *names);
/* A slip of the fingers, or a longer or shorter form: closer than is needed for a hint. */
bool is_misspelling(const char *word, const char *name);

#endif
