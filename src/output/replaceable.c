#include "output/replaceable.h"

#include "base/file.h"
#include "base/os/files.h"
#include "base/text.h"
#include "formats/h5_objects.h"
#include "input/reader.h"

#include <ctype.h>
#include <stdlib.h>

bool spares_inputs(const Simulation *simulation, const char *stem, const char *suffix, Log *log) {
    const struct {
        const char *path, *role;
    } inputs[] = {{simulation->run.replay_file, "being replayed"},
                  {simulation->provenance->volume_file, "the Domain.VolumeFile"},
                  {simulation->provenance->pattern_file, "the Optode.Source.Pattern"},
                  {simulation->provenance->kernel_file, "the Session.KernelFile"},
                  {simulation->provenance->probe_file, "the Optode.Probe"}};
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        if (file_is_same(stem, suffix, inputs[i].path))
            return fail(log, TURBID_BAD_INPUT,
                        "the result would replace %s, which is %s; give it another name",
                        inputs[i].path, inputs[i].role);
    return true;
}

/* The start of an existing file, padded with zeros. */
typedef struct {
    const char *path;
    off_t file_bytes;
    size_t length;
    uint8_t bytes[4096];
} Head;

static bool starts_with(const Head *head, const char *text) {
    return memcmp(head->bytes, text, strlen(text)) == 0;
}

static bool mentions(const Head *head, const char *text) {
    return memmem(head->bytes, head->length, text, strlen(text)) != NULL;
}

static bool is_text(const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if ((bytes[i] < ' ' || bytes[i] > '~') && !isspace(bytes[i]))
            return false;
    return true;
}

static bool is_h5_result(const Head *head) {
    Hdf5Guard guard = hdf5_enter();
    hid_t file = h5_open_unlocked(head->path, 0);
    bool ours =
        file >= 0 && H5Aexists(file, "program") > 0 && H5Aexists(file, "format_version") > 0;
    h5_close(file);
    hdf5_leave(guard);
    return ours;
}

/* Turbid and MCX give a fourth axis in microseconds, which no scanner does. */
static bool is_nifti_result(const Head *head) {
    enum { HEADER_BYTES = 348, AT_RANK = 40, AT_UNITS = 123, TIME_BITS = 0x38, MICROSECONDS = 24 };
    return memcmp(head->bytes, &(int32_t){HEADER_BYTES}, sizeof(int32_t)) == 0 &&
           head->bytes[AT_RANK] >= 4 && (head->bytes[AT_UNITS] & TIME_BITS) == MICROSECONDS;
}

/* Bare floats have no signature, so this only rules out text, HDF5 and real UBJSON. */
static bool is_raw_result(const Head *head) {
    bool ubjson = (starts_with(head, "{U") || starts_with(head, "{i")) && head->bytes[2] < 64 &&
                  is_text(head->bytes + 3, head->bytes[2]);
    bool text = head->length > sizeof(float) && is_text(head->bytes, head->length);
    return head->file_bytes % (off_t)sizeof(float) == 0 && !text && !ubjson &&
           !starts_with(head, "\x89HDF");
}

/* The header, which is judged for itself, speaks for the image. */
static bool is_img_result(const Head *head) {
    char *header =
        format_text(&(Log){0}, "%.*s.hdr", (int)(strlen(head->path) - strlen(".img")), head->path);
    bool paired = header && path_exists(header);
    free(header);
    return paired;
}

static bool is_tx3_result(const Head *head) { return starts_with(head, "\x14\x88"); }

static bool is_mch_result(const Head *head) { return starts_with(head, "MCXH"); }

static bool is_jnifti_result(const Head *head) {
    return mentions(head, "Created by Turbid") || mentions(head, "Created by MCX");
}

static bool is_jdat_result(const Head *head) { return mentions(head, "MCXData"); }

/* A dump spells out keys that people leave out. */
static bool is_dump(const Head *head) {
    return mentions(head, "\"DoAutoThread\"") && mentions(head, "\"DoDCS\"") &&
           mentions(head, "\"SaveDataMask\"") && mentions(head, "\"DebugFlag\"");
}

typedef bool Recogniser(const Head *head);

/* What is absent, or no plain file, is left to the writer to create or to refuse. */
static bool check_contents(const char *path, Recogniser *recognise, const char *what, Log *log) {
    FileFacts facts;
    if (!path_facts(path, &facts) || facts.kind != KIND_PLAIN || facts.size == 0)
        return true;
    Head head = {.path = path, .file_bytes = facts.size};
    FILE *file = open_file(path, NULL, log);
    if (!file)
        return false;
    head.length = fread(head.bytes, 1, sizeof head.bytes, file);
    (void)fclose(file);
    return recognise(&head) ||
           fail(log, TURBID_BAD_INPUT,
                "the %s would replace %s, which is no earlier %s; give it another name, or remove "
                "that file",
                what, path, what);
}

bool may_write_result(const Simulation *simulation, const char *stem, const char *suffix,
                      Log *log) {
    static const struct {
        const char *ending;
        Recogniser *recognise;
    } kinds[] = {
        {".h5", is_h5_result},       {".nii", is_nifti_result},   {".hdr", is_nifti_result},
        {".img", is_img_result},     {".mc2", is_raw_result},     {".ubj", is_raw_result},
        {".tx3", is_tx3_result},     {".mch", is_mch_result},     {".mct", is_mch_result},
        {".jnii", is_jnifti_result}, {".bnii", is_jnifti_result}, {".jdat", is_jdat_result},
        {".jdt", is_jdat_result},    {".jdb", is_jdat_result}};
    char *path = format_text(log, "%s%s", stem, suffix);
    bool allowed = path && spares_inputs(simulation, path, "", log);
    for (size_t i = 0; allowed && i < sizeof kinds / sizeof *kinds; i++)
        if (ends_with(path, kinds[i].ending))
            allowed = check_contents(path, kinds[i].recognise, "result", log);
    free(path);
    return allowed;
}

bool may_write_dump(const Simulation *simulation, const char *path, Log *log) {
    return spares_inputs(simulation, path, "", log) && check_contents(path, is_dump, "dump", log);
}
