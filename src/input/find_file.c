/* Where the files that a document names are looked for. */
#include "input/reader.h"

#include "input/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *existing(const char *folder, const char *root, const char *name, Log *log) {
    char *path = format_text(log, "%s%s%s%s", folder, root, *root ? "/" : "", name);
    if (!path || access(path, F_OK) == 0)
        return path;
    for (char *slash = strchr(path, '\\'); slash; slash = strchr(slash, '\\'))
        *slash = '/'; /* it may have been written on Windows */
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *find_file(const Reader *reader, Field name, const char *root) {
    char *text = text_copy(name);
    if (!text) {
        (void)refuse(name, "the name of a file");
        return NULL;
    }
    if (!root || *text == '/')
        root = "";
    const char *folder = *text == '/' ? NULL : reader->input->folder;
    char *path = existing("", root, text, reader->log);
    if (!path && folder && *root != '/')
        path = existing(folder, root, text, reader->log);
    /* --root also names the folder of the outputs, which need not hold the volume. */
    if (!path && folder && *root && (path = existing(folder, "", text, reader->log)))
        notice(reader->log, "%s is not in %s, so %s is used", text, root, path);
    if (!path && *text == '/')
        log_error(reader->log, TURBID_FILE_ERROR, "%s: there is no file \"%s\"", name.path, text);
    else if (!path)
        log_error(reader->log, TURBID_FILE_ERROR, "%s: there is no file \"%s\" in %s%s%s",
                  name.path, text, *root ? root : "the working directory", folder ? " or in " : "",
                  folder ? folder : "");
    free(text);
    return path;
}
