#include "device/cache.h"

#include "base/file.h"
#include "base/hash.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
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
    if (path_variable("TURBID_CACHE_DIR", folder))
        return folder[0] != '\0';
    char home[LONGEST_PATH];
    return cache_home(home) && snprintf(folder, LONGEST_PATH, "%s/turbid", home) < LONGEST_PATH;
}

static bool find_entry(const CacheKey *key, char *folder, char *path) {
    /* The key does not cover the files that an edited kernel includes. */
    if (strstr(key->source, "#include \"") || strstr(key->options, " -I") ||
        strstr(key->options, "-include"))
        return false;
    uint64_t hash = HASH_START;
    for (int i = 0; i < KEY_TEXTS; i++)
        hash = hash_text(hash, key_text(key, i));
    return find_folder(folder) && snprintf(path, LONGEST_PATH, "%s/turbid-%016llx.kernel", folder,
                                           (unsigned long long)hash) < LONGEST_PATH;
}

static bool holds_key(FILE *file, const CacheKey *key) {
    for (int i = 0; i < KEY_TEXTS; i++) {
        const char *text = key_text(key, i);
        size_t size = strlen(text) + 1;
        for (size_t c = 0; c < size; c++)
            if (getc(file) != (unsigned char)text[c])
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
    char folder[LONGEST_PATH];
    char path[LONGEST_PATH];
    FILE *file = find_entry(key, folder, path) ? open_path(path, "r") : NULL;
    if (!file)
        return NULL;
    void *data = read_entry(file, key, size);
    if (data)
        mark_as_modified(path); /* so it counts as in use */
    (void)fclose(file);
    return data;
}

static bool remove_if_unused(void *user, const char *path) {
    (void)user;
    FileFacts facts;
    if (path_facts(path, &facts) && facts.modified < time(NULL) - UNUSED_SECONDS)
        remove_file(path);
    return false;
}

/* An entry that cannot be written only costs a compilation. */
void cache_store(const CacheKey *key, const void *data, size_t size) {
    char folder[LONGEST_PATH];
    char path[LONGEST_PATH];
    if (!find_entry(key, folder, path))
        return;
    Log quiet = {0};
    (void)file_make_private_folder(folder, &quiet);
    FileSet set = {0};
    NewFile *file = file_set_add(&set, path, "", &quiet);
    if (file) {
        make_private(file->stream); /* it is code that will be run */
        Header header = {.size = size, .checksum = crc32_z(0, data, size)};
        memcpy(header.format, FORMAT, sizeof FORMAT);
        file_write(file, &header, sizeof header);
        for (int i = 0; i < KEY_TEXTS; i++)
            file_write(file, key_text(key, i), strlen(key_text(key, i)) + 1);
        file_write(file, data, size);
        (void)file_set_publish(&set, &quiet);
    }
    file_set_free(&set);
    /* Old entries, and drafts that a killed job left. */
    (void)any_match(folder, "/{turbid-????????????????.kernel*,.turbid-*.part}", remove_if_unused,
                    NULL);
}
