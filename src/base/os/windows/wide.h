/* Windows names files in UTF-16. */
#ifndef TURBID_BASE_OS_WINDOWS_WIDE_H
#define TURBID_BASE_OS_WINDOWS_WIDE_H

#include "base/os/files.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* What cannot be converted becomes an empty name, which nothing opens. */
static inline wchar_t *widen(const char *text, wchar_t wide[LONGEST_PATH]) {
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, LONGEST_PATH))
        wide[0] = L'\0';
    return wide;
}

/* It lasts until the end of the enclosing block. */
#define WIDE(text) widen(text, (wchar_t[LONGEST_PATH]){0})

static inline const char *narrow(const wchar_t *wide, char *text, size_t size) {
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) ? text : NULL;
}

#endif
