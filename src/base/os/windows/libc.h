/* The string functions that Linux and macOS have and MinGW lacks. The build includes this first in
 * every file. */
#ifndef TURBID_BASE_OS_WINDOWS_LIBC_H
#define TURBID_BASE_OS_WINDOWS_LIBC_H

#include <string.h>

#define stpcpy windows_stpcpy /* the compiler knows the name */
static inline char *stpcpy(char *to, const char *from) { return strcpy(to, from) + strlen(from); }

static inline char *strsep(char **rest, const char *separators) {
    char *word = *rest;
    if (word && (*rest = strpbrk(word, separators)))
        *(*rest)++ = '\0';
    return word;
}

static inline char *strcasestr(const char *text, const char *part) {
    do {
        if (_strnicmp(text, part, strlen(part)) == 0)
            return (char *)text;
    } while (*text++);
    return NULL;
}

static inline void *memmem(const void *data, size_t bytes, const void *part, size_t part_bytes) {
    for (size_t i = 0; i + part_bytes <= bytes; i++)
        if (memcmp((const char *)data + i, part, part_bytes) == 0)
            return (char *)data + i;
    return NULL;
}

#endif
