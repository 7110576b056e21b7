#include "base/os/files.h"

#include "base/os/windows/wide.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
    /* Virus scanners and indexers hold a new file for a moment. */
    BUSY_ATTEMPTS = 50,
    BUSY_PAUSE_MS = 20
};

static bool succeeded(bool done) {
    if (done)
        return true;
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        errno = ENOENT;
        break;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT:
        errno = EACCES;
        break;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
        errno = EBUSY;
        break;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        errno = EEXIST;
        break;
    case ERROR_DISK_FULL:
        errno = ENOSPC;
        break;
    case ERROR_FILENAME_EXCED_RANGE:
        errno = ENAMETOOLONG;
        break;
    case ERROR_INVALID_NAME:
        errno = EINVAL;
        break;
    default:
        errno = EIO;
    }
    return false;
}

/* It opens folders too, and is in nobody's way. NULL on failure. */
static HANDLE open_handle(const char *path, DWORD access) {
    HANDLE handle = CreateFileW(WIDE(path), access, SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return succeeded(handle != INVALID_HANDLE_VALUE) ? handle : NULL;
}

static HANDLE handle_of(FILE *stream) { return (HANDLE)_get_osfhandle(_fileno(stream)); }

/* ---- Paths ---- */

static bool has_drive(const char *path) { return isalpha((uint8_t)path[0]) && path[1] == ':'; }

bool is_absolute(const char *path) { return *path == '/' || *path == '\\' || has_drive(path); }

const char *base_name(const char *path) {
    const char *name = has_drive(path) ? path + 2 : path;
    for (const char *c = name; *c; c++)
        if (*c == '/' || *c == '\\')
            name = c + 1;
    return name;
}

const char *path_variable(const char *name, char path[LONGEST_PATH]) {
    wchar_t value[LONGEST_PATH];
    DWORD length = GetEnvironmentVariableW(WIDE(name), value, LONGEST_PATH);
    return length && length < LONGEST_PATH ? narrow(value, path, LONGEST_PATH) : NULL;
}

const char *cache_home(char folder[LONGEST_PATH]) { return path_variable("LOCALAPPDATA", folder); }

char *final_path(const char *path) {
    HANDLE handle = open_handle(path, 0);
    wchar_t wide[LONGEST_PATH];
    char text[LONGEST_PATH];
    DWORD length = handle ? GetFinalPathNameByHandleW(handle, wide, LONGEST_PATH, 0) : 0;
    if (handle)
        CloseHandle(handle);
    return strdup(length && length < LONGEST_PATH && narrow(wide, text, sizeof text) ? text : path);
}

typedef bool Visit(void *user, const char *path);

/* FindFirstFile knows * and ?, but only in a path's last part. */
static bool match_wildcards(const char *prefix, const char *pattern, Visit *visit, void *user) {
    char path[LONGEST_PATH];
    size_t plain = strcspn(pattern, "*?");
    const char *rest = pattern + plain + strcspn(pattern + plain, "/");
    if (snprintf(path, sizeof path, "%s%.*s", prefix, (int)(rest - pattern), pattern) >=
        LONGEST_PATH)
        return false;
    if (!pattern[plain])
        return path_exists(path) && visit(user, path);
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(WIDE(path), &entry);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    size_t folder = (size_t)(base_name(path) - path);
    bool found = false;
    do {
        const char *name = narrow(entry.cFileName, path + folder, sizeof path - folder);
        if (name && name[strspn(name, ".")])
            found = match_wildcards(path, rest, visit, user);
    } while (!found && FindNextFileW(search, &entry));
    FindClose(search);
    return found;
}

bool any_match(const char *prefix, const char *pattern, Visit *visit, void *user) {
    const char *open = strchr(pattern, '{'), *close = strchr(pattern, '}');
    if (!open)
        return match_wildcards(prefix, pattern, visit, user);
    for (const char *choice = open + 1; choice <= close; choice += strcspn(choice, ",}") + 1) {
        char chosen[LONGEST_PATH];
        (void)snprintf(chosen, sizeof chosen, "%.*s%.*s%s", (int)(open - pattern), pattern,
                       (int)strcspn(choice, ",}"), choice, close + 1);
        if (any_match(prefix, chosen, visit, user))
            return true;
    }
    return false;
}

/* ---- Facts ---- */

static bool take_facts(HANDLE handle, FileFacts *facts) {
    DWORD type = GetFileType(handle);
    if (type != FILE_TYPE_DISK) {
        *facts = (FileFacts){.kind = type == FILE_TYPE_PIPE ? KIND_PIPE : KIND_OTHER,
                             .number = (uintptr_t)handle};
        return true;
    }
    BY_HANDLE_FILE_INFORMATION file;
    if (!succeeded(GetFileInformationByHandle(handle, &file)))
        return false;
    /* Windows counts in steps of 100 ns from 1601. */
    int64_t steps =
        (int64_t)file.ftLastWriteTime.dwHighDateTime << 32 | file.ftLastWriteTime.dwLowDateTime;
    *facts = (FileFacts){.kind = file.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? KIND_FOLDER
                                                                                  : KIND_PLAIN,
                         .size = (uint64_t)file.nFileSizeHigh << 32 | file.nFileSizeLow,
                         .volume = file.dwVolumeSerialNumber,
                         .number = (uint64_t)file.nFileIndexHigh << 32 | file.nFileIndexLow,
                         .modified = steps / 10000000 - 11644473600};
    return true;
}

bool path_exists(const char *path) {
    return succeeded(GetFileAttributesW(WIDE(path)) != INVALID_FILE_ATTRIBUTES);
}

bool path_facts(const char *path, FileFacts *facts) {
    HANDLE handle = open_handle(path, 0);
    bool known = handle && take_facts(handle, facts);
    if (handle)
        CloseHandle(handle);
    return known;
}

bool stream_facts(FILE *stream, FileFacts *facts) { return take_facts(handle_of(stream), facts); }

/* _isatty would take NUL for a terminal. */
bool stream_is_terminal(FILE *stream) { return GetConsoleMode(handle_of(stream), &(DWORD){0}); }

/* ---- Opening ---- */

static FILE *open_stream(const char *path, int flags, const char *mode) {
    int descriptor = _wopen(WIDE(path), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (!stream && descriptor >= 0)
        _close(descriptor);
    return stream;
}

FILE *open_path(const char *path, const char *mode) {
    return *mode == 'w' ? open_stream(path, _O_WRONLY | _O_CREAT | _O_TRUNC, "wb")
                        : open_stream(path, _O_RDONLY, "rb");
}

int open_descriptor(const char *path) {
    return _wopen(WIDE(path), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

FILE *create_file(const char *path) {
    return open_stream(path, _O_RDWR | _O_CREAT | _O_EXCL, "w+b");
}

FILE *create_nameless_file(const char *folder) {
    (void)folder;
    return NULL;
}

bool give_name(FILE *nameless, const char *path) {
    (void)nameless, (void)path;
    errno = ENOSYS;
    return false;
}

/* msvcrt's fwrite cannot take 4 GB at once. */
bool write_bytes(FILE *stream, const void *data, size_t bytes) {
    const size_t most = 1 << 26;
    for (size_t done = 0; done < bytes; done += most)
        if (!fwrite((const char *)data + done, bytes - done < most ? bytes - done : most, 1,
                    stream))
            return false;
    return true;
}

/* ---- Changing ---- */

static bool wait_if_busy(int attempt) {
    bool again = (errno == EBUSY || errno == EACCES) && attempt < BUSY_ATTEMPTS;
    if (again)
        Sleep(BUSY_PAUSE_MS);
    return again;
}

/* Most programs keep a file that they have open from being replaced. */
bool may_overwrite(const char *path) {
    HANDLE handle;
    for (int attempt = 0; !(handle = open_handle(path, GENERIC_WRITE | DELETE)); attempt++)
        if (!wait_if_busy(attempt))
            return false;
    CloseHandle(handle);
    return true;
}

bool move_file(const char *from, const char *to) {
    const DWORD manner = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    for (int attempt = 0; !succeeded(MoveFileExW(WIDE(from), WIDE(to), manner)); attempt++)
        if (!wait_if_busy(attempt))
            return false;
    return true;
}

bool link_file(const char *from, const char *to) {
    return succeeded(CreateHardLinkW(WIDE(to), WIDE(from), NULL));
}

void remove_file(const char *path) { DeleteFileW(WIDE(path)); }

/* A new file or folder takes its permissions from the folder that holds it. */
bool make_folder(const char *path, bool is_private) {
    (void)is_private;
    return succeeded(CreateDirectoryW(WIDE(path), NULL));
}

void copy_permissions(const char *from, FILE *to) { (void)from, (void)to; }
void make_private(FILE *stream) { (void)stream; }

void mark_as_modified(const char *path) {
    HANDLE handle = open_handle(path, FILE_WRITE_ATTRIBUTES);
    if (!handle)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(handle, NULL, NULL, &now);
    CloseHandle(handle);
}

void sync_folder(const char *folder) { (void)folder; /* move_file has waited for the disk */ }
bool sync_file(FILE *stream) { return succeeded(FlushFileBuffers(handle_of(stream))); }

uint64_t free_space(const char *folder) {
    ULARGE_INTEGER bytes;
    return GetDiskFreeSpaceExW(WIDE(folder), &bytes, NULL, NULL) ? bytes.QuadPart : UINT64_MAX;
}

uint64_t file_size_limit(void) { return UINT64_MAX; }

/* Access is denied for a moment while the last holder's file is being deleted. */
intptr_t take_lock(const char *path) {
    for (int denials = 0;; denials += errno != EBUSY) {
        HANDLE lock = CreateFileW(WIDE(path), GENERIC_WRITE, 0, NULL, OPEN_ALWAYS,
                                  FILE_FLAG_DELETE_ON_CLOSE, NULL);
        if (succeeded(lock != INVALID_HANDLE_VALUE))
            return (intptr_t)lock;
        if (!wait_if_busy(denials))
            return -1;
    }
}

void release_lock(intptr_t lock, const char *path) {
    (void)path;
    CloseHandle((HANDLE)lock);
}

/* Windows' strerror has a buffer for each thread. */
const char *error_words(int error, char buffer[128]) {
    (void)buffer;
    return error == EBUSY ? "another program has it open" : strerror(error);
}
