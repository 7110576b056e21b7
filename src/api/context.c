#include "api/context.h"

#include "base/system.h"
#include "input/keys.h"

#include <ctype.h>
#include <stdlib.h>

const char *turbid_version(void) { return TURBID_VERSION; }

turbid_context *turbid_context_new(void) {
    turbid_context *context = calloc(1, sizeof *context);
    if (context)
        context->ranks.size = context->ranks.node_size = 1;
    return context;
}

void turbid_context_free(turbid_context *context) {
    if (context)
        open_devices_close(&context->open_devices);
    free(context);
}

Log *context_begin(turbid_context *context) {
    context->log.status = TURBID_OK;
    context->log.error[0] = '\0';
    context->log.strict = false;
    limit_threads(0);
    return &context->log;
}

Log *context_begin_for(turbid_context *context, const Simulation *simulation) {
    Log *log = context_begin(context);
    limit_threads(simulation->run.cpu_threads);
    return log;
}

void turbid_on_message(turbid_context *context, turbid_message_fn *call, void *user) {
    context->log.on_message = call;
    context->log.user = user;
}

void turbid_on_progress(turbid_context *context, turbid_progress_fn *call, void *user) {
    context->on_progress = call;
    context->progress_user = user;
}

void turbid_checkpoint_on_stop(turbid_context *context, bool save) {
    context->checkpoint_on_stop = save;
}

turbid_status turbid_error_status(const turbid_context *context) { return context->log.status; }

const char *turbid_error_message(const turbid_context *context) { return context->log.error; }

/* Every message about a key names it by its path, and names it before any other. */
const char *turbid_error_key(const turbid_context *context) {
    const char *message = context->log.error;
    for (const char *at = message; context->log.status == TURBID_BAD_INPUT && *at; at++)
        for (const Key *key = KEYS; key->path; key++) {
            size_t length = strlen(key->path);
            if (key->type != KEY_SECTION && strncmp(at, key->path, length) == 0 &&
                !isalnum((unsigned char)at[length]))
                return key->path;
        }
    return NULL;
}

void turbid_text_free(char *text) { free(text); }
