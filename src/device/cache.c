#include "device/cache.h"

#include "base/file.h"
#include "base/hash.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

/* An entry is this header, the key's texts with their terminators, then the data. */
typedef struct {
    char format[8];
    uint64_t size, checksum; /* of the data */
} Header;

static const char FORMAT[8] = "turbid1";
enum { KEY_TEXTS = 3, LARGEST_ENTRY = 1 << 30, UNUSED_SECONDS = 30 * 24 * 3600 };

static const char *key_text(const CacheKey *key, int which) {
    const char *texts[KEY_TEXTS] = {key->target, key->options, key->source};
    return texts[which];
}

static bool find_folder(char *folder) {
    const char *own = getenv("TURBID_CACHE_DIR");
    const char *shared = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    int length = 0;
    if (own)
        length = snprintf(folder, PATH_MAX, "%s", own);
    else if (shared && shared[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/turbid", shared);
    else if (home && home[0] == '/')
        length = snprintf(folder, PATH_MAX, "%s/.cache/turbid", home);
    return length > 0 && length < PATH_MAX;
}

static bool find_entry(const CacheKey *key, char *folder, char *path) {
    /* The key does not cover the files that an edited kernel includes. */
    if (strstr(key->source, "#include \"") || strstr(key->options, " -I") ||
        strstr(key->options, "-include"))
        return false;
    uint64_t hash = HASH_START;
    for (int i = 0; i < KEY_TEXTS; i++)
        hash = hash_text(hash, key_text(key, i));
    return find_folder(folder) && snprintf(path, PATH_MAX, "%s/turbid-%016llx.kernel", folder,
                                           (unsigned long long)hash) < PATH_MAX;
}

static bool holds_key(FILE *file, const CacheKey *key) {
    for (int i = 0; i < KEY_TEXTS; i++) {
        const char *text = key_text(key, i);
        size_t size = strlen(text) + 1;
        for (size_t c = 0; c < size; c++)
            if (getc_unlocked(file) != (unsigned char)text[c])
                return false;
    }
    return true;
}

static void *read_entry(FILE *file, const CacheKey *key, size_t *size) {
    Header header;
    if (fread(&header, sizeof header, 1, file) != 1 ||
        memcmp(header.format, FORMAT, sizeof FORMAT) != 0 || header.size > LARGEST_ENTRY ||
        !holds_key(file, key))
        return NULL;
    unsigned char *data = calloc(header.size + 1, 1);
    if (!data || fread(data, 1, header.size, file) != header.size ||
        crc32_z(0, data, header.size) != header.checksum) {
        free(data);
        return NULL;
    }
    *size = header.size;
    return data;
}

void *cache_load(const CacheKey *key, size_t *size) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    FILE *file = find_entry(key, folder, path) ? fopen(path, "rbe") : NULL;
    if (!file)
        return NULL;
    void *data = read_entry(file, key, size);
    if (data)
        (void)futimens(fileno(file), NULL); /* marks it as in use */
    (void)fclose(file);
    return data;
}

static void make_folders(char *folder) {
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(folder, 0700);
        *slash = '/';
    }
    (void)mkdir(folder, 0700);
}

/* Old entries, and drafts that a killed job left. */
static void remove_unused(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    time_t oldest = time(NULL) - UNUSED_SECONDS;
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        struct stat status;
        if ((fnmatch("turbid-????????????????.kernel*", entry->d_name, 0) == 0 ||
             fnmatch(".turbid-*.part", entry->d_name, 0) == 0) &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 && status.st_mtime < oldest)
            (void)unlinkat(dirfd(listing), entry->d_name, 0);
    }
    (void)closedir(listing);
}

/* An entry that cannot be written only costs a compilation. */
void cache_store(const CacheKey *key, const void *data, size_t size) {
    char folder[PATH_MAX];
    char path[PATH_MAX];
    if (!find_entry(key, folder, path))
        return;
    make_folders(folder);
    Log quiet = {0};
    FileSet set = {0};
    NewFile *file = file_set_add(&set, path, "", &quiet);
    if (file) {
        (void)fchmod(fileno(file->stream), 0600); /* it is code that will be run */
        Header header = {.size = size, .checksum = crc32_z(0, data, size)};
        memcpy(header.format, FORMAT, sizeof FORMAT);
        file_write(file, &header, sizeof header);
        for (int i = 0; i < KEY_TEXTS; i++)
            file_write(file, key_text(key, i), strlen(key_text(key, i)) + 1);
        file_write(file, data, size);
        (void)file_set_publish(&set, &quiet);
    }
    file_set_free(&set);
    remove_unused(folder);
}
