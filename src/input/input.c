#include "input/input.h"

#include "base/os/files.h"
#include "base/text.h"
#include "compat/inp.h"
#include "input/keys.h"
#include "input/load.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_dotted_key(const char *key) {
    static const char *const sections[] = {"Session.", "Forward.", "Domain.", "Optode."};
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++)
        if (strncasecmp(key, sections[i], strlen(sections[i])) == 0)
            return strlen(key) < KEY_BYTES;
    return false;
}

static void move_dotted_keys(cJSON *document, Log *log) {
    cJSON dotted = {.type = cJSON_Array};
    for (cJSON *item = document->child, *next; item; item = next) {
        next = item->next;
        if (is_dotted_key(item->string))
            (void)cJSON_AddItemToArray(&dotted, cJSON_DetachItemViaPointer(document, item));
    }
    for (const cJSON *item = dotted.child; item; item = item->next)
        if (!member_at(document, item->string))
            set_member(document, item->string, cJSON_Duplicate(item, true));
        else if (!cJSON_Compare(member_at(document, item->string), item, false))
            (void)complain(log, "%s is given twice, with different values", item->string);
    cJSON_Delete(dotted.child);
}

void add_remark(Input *input, char *text) {
    (void)cJSON_AddItemToArray(input->remarks, cJSON_CreateString(text));
    free(text);
}

cJSON *parse_document(Input *input, const char *text, const char *name, Log *log) {
    const char *rest = "";
    cJSON *document = json_parse(text, name, &rest, log);
    if (!document)
        return NULL;
    if (!cJSON_IsObject(document)) {
        cJSON_Delete(document);
        log_error(log, TURBID_BAD_SYNTAX, "%s is a list; it must be an object, {...}", name);
        return NULL;
    }
    size_t line = 1;
    for (const char *at = text; *rest && at < rest; at++)
        line += *at == '\n';
    if (strstr(rest, "\":"))
        log_error(log, TURBID_BAD_SYNTAX,
                  "%s, line %zu: keys follow the last closing brace, so a brace before them is one "
                  "too many",
                  name, line);
    else if (*rest)
        add_remark(input,
                   format_text(log, "%s, line %zu: the text after the closing brace is ignored",
                               name, line));
    move_dotted_keys(document, log);
    respell_keys(document);
    if (all_well(log) && expand_small_arrays(document, log))
        return document;
    cJSON_Delete(document);
    return NULL;
}

static bool looks_like_json(const char *text) {
    for (;; text += strcspn(text, "\r\n")) {
        text += strspn(text, " \t\r\n");
        if (*text != '#')
            return *text == '{' || *text == '[' || *text == '/';
    }
}

static bool read_document(Input *input, const char *text, const char *path, bool json, Log *log) {
    const char *name = path ? path : "the input";
    if (!text[strspn(text, " \t\r\n")])
        return fail(log, TURBID_BAD_SYNTAX, "%s is empty", name);
    cJSON *document =
        json ? parse_document(input, text, name, log) : legacy_document(text, name, log);
    if (!document)
        return false;
    input->document = document;
    bool has_session = member(document, "Session") != NULL;
    if (!has_session)
        set_member(document, "Session.RNGSeed", cJSON_CreateNumber(STANDARD_SEED));
    if (path && (!has_session || !json))
        set_member(document, "Session.ID", cJSON_CreateString(path));
    int length = path ? (int)(base_name(path) - path) : 0;
    return !length || (input->folder = format_text(log, "%.*s", length, path));
}

static Input *new_input(const char *text, const char *path, bool json, Log *log) {
    Input *input = allocate(log, 1, sizeof *input, "the input");
    if (!input)
        return NULL;
    input->paints = cJSON_CreateArray();
    input->remarks = cJSON_CreateArray();
    if (!input->paints || !input->remarks)
        log_error(log, TURBID_NO_MEMORY, "out of memory");
    else if (read_document(input, text, path, json, log))
        return input;
    input_free(input);
    return NULL;
}

Input *input_from_text(const char *text, const char *path, Log *log) {
    return new_input(text, path, (path && ends_with(path, ".json")) || looks_like_json(text), log);
}

Input *input_from_json(const char *json, Log *log) { return new_input(json, NULL, true, log); }

void input_free(turbid_input *input) {
    if (!input)
        return;
    cJSON_Delete(input->document);
    cJSON_Delete(input->paints);
    cJSON_Delete(input->remarks);
    free(input->folder);
    free(input->volume.data);
    free(input->pattern.data);
    free(input->seeds.data);
    simulation_free(input->base);
    free(input);
}
