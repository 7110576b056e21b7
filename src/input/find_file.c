/* Where the files that a document names are looked for. */
#include "input/reader.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static char *existing(const char *folder, const char *root, const char *name, Log *log) {
    char *path = format_text(log, "%s%s%s%s", folder, root, *root ? "/" : "", name);
    if (!path || path_exists(path))
        return path;
    for (char *slash = strchr(path, '\\'); slash; slash = strchr(slash, '\\'))
        *slash = '/'; /* it may have been written on Windows */
    if (path_exists(path))
        return path;
    free(path);
    return NULL;
}

/* One file, or copies. Half of a .hdr and .img pair does not tell what the other half holds. */
static bool interchangeable(const char *first, const char *second, Log *log) {
    if (file_is_same(first, "", second))
        return true;
    char *twin = nifti_twin(first, log);
    FILE *a = open_path(first, "r"), *b = open_path(second, "r");
    bool same = !twin && a && b;
    while (same && !feof(a)) {
        char blocks[2][1 << 14];
        size_t got = fread(blocks[0], 1, sizeof blocks[0], a);
        same = !ferror(a) && fread(blocks[1], 1, sizeof blocks[1], b) == got &&
               memcmp(blocks[0], blocks[1], got) == 0;
    }
    if (a)
        (void)fclose(a);
    if (b)
        (void)fclose(b);
    free(twin);
    return same;
}

char *find_file(const Reader *reader, Field name, const char *root) {
    char *text = text_copy(name);
    if (!text) {
        (void)refuse(name, "the name of a file");
        return NULL;
    }
    if (!root || is_absolute(text))
        root = "";
    const char *folder = is_absolute(text) ? NULL : reader->input->folder;
    char *path = existing("", root, text, reader->log);
    char *beside = folder && !is_absolute(root) ? existing(folder, root, text, reader->log) : NULL;
    if (path && beside && !interchangeable(path, beside, reader->log)) {
        (void)complain(reader->log,
                       "%s could be %s, beside the input, or %s, in the working directory: give "
                       "its full path, or run from another folder",
                       name.path, beside, path);
        free(path);
        free(beside);
        free(text);
        return NULL;
    }
    if (path)
        free(beside);
    else
        path = beside;
    /* --root also names the folder of the outputs, which need not hold the volume. */
    if (!path && folder && *root && (path = existing(folder, "", text, reader->log)))
        notice(reader->log, "%s is not in %s, so %s is used", text, root, path);
    if (!path && is_absolute(text))
        log_error(reader->log, TURBID_FILE_ERROR, "%s: there is no file \"%s\"", name.path, text);
    else if (!path)
        log_error(reader->log, TURBID_FILE_ERROR, "%s: there is no file \"%s\" in %s%s%s",
                  name.path, text, *root ? root : "the working directory", folder ? " or in " : "",
                  folder ? folder : "");
    free(text);
    return path;
}
