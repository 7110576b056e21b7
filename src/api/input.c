/* The public calls that make and change an input. */
#include "api/context.h"
#include "base/text.h"
#include "compat/benchmarks.h"
#include "input/variation.h"

#include <stdlib.h>
#include <strings.h>

turbid_input *turbid_input_from_file(turbid_context *context, const char *path) {
    Log *log = context_begin(context);
    char *text = read_text(path, log);
    Input *input = text ? input_from_text(text, strcmp(path, "-") != 0 ? path : NULL, log) : NULL;
    free(text);
    return input;
}

turbid_input *turbid_input_from_json(turbid_context *context, const char *json) {
    if (strncmp(json, "\xef\xbb\xbf", 3) == 0)
        json += 3;
    return input_from_json(json, context_begin(context));
}

turbid_input *turbid_input_from_simulation(turbid_context *context,
                                           const turbid_simulation *simulation) {
    return input_from_simulation(simulation, context_begin(context));
}

const char *turbid_benchmark_name(size_t index) {
    for (size_t i = 0; BENCHMARKS[i].name; i++)
        if (i == index)
            return BENCHMARKS[i].name;
    return NULL;
}

turbid_input *turbid_input_from_benchmark(turbid_context *context, const char *name) {
    Log *log = context_begin(context);
    for (size_t i = 0; BENCHMARKS[i].name; i++) {
        if (strcasecmp(name, BENCHMARKS[i].name) != 0)
            continue;
        Input *input = input_from_text(BENCHMARK_COMMON, NULL, log);
        if (!input || !input_merge(input, BENCHMARKS[i].changes, log)) {
            turbid_input_free(input);
            return NULL;
        }
        set_member(input->document, "Session.ID", cJSON_CreateString(BENCHMARKS[i].name));
        return input;
    }
    if (strcasecmp(name, "colin27") == 0) {
        log_error(log, TURBID_BAD_INPUT,
                  "the colin27 atlas is not built in: save it from MCX (mcx --bench colin27 "
                  "--dumpjson > colin27.json) and pass it with -f colin27.json");
        return NULL;
    }
    log_error(log, TURBID_BAD_INPUT, "there is no benchmark \"%s\"; the names are", name);
    for (size_t i = 0; BENCHMARKS[i].name; i++)
        log_error(log, TURBID_BAD_INPUT, "%s %s", log->error, BENCHMARKS[i].name);
    return NULL;
}

char *turbid_input_get(turbid_context *context, const turbid_input *input, const char *key) {
    Log *log = context_begin(context);
    const cJSON *item = member_at(input->document, key);
    if (!item)
        return NULL;
    cJSON *copy = cJSON_Duplicate(item, true);
    char *text = copy ? json_print_exact(copy) : NULL;
    cJSON_Delete(copy);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory");
    return text;
}

bool turbid_input_merge(turbid_context *context, turbid_input *input, const char *json) {
    return input_merge(input, json, context_begin(context));
}

bool turbid_input_paint(turbid_context *context, turbid_input *input, const char *json) {
    return input_paint(input, json, context_begin(context));
}

bool turbid_input_set_array(turbid_context *context, turbid_input *input, const char *key,
                            turbid_type type, int rank, const size_t *shape,
                            const ptrdiff_t *strides, const void *data) {
    return input_set_array(input, key, type, rank, shape, strides, data, context_begin(context));
}

void turbid_input_free(turbid_input *input) { input_free(input); }

char *turbid_input_keys(void) { return describe_keys(); }

const char *turbid_nearest_name(const char *word, const char *const *names) {
    return nearest_name(word, names);
}
