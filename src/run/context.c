#include "run/context.h"

#include <stdlib.h>

#ifndef TURBID_VERSION
#define TURBID_VERSION "0.1.0"
#endif

const char *turbid_version(void) { return TURBID_VERSION; }

turbid_context *turbid_context_new(void) { return calloc(1, sizeof(turbid_context)); }

void turbid_context_free(turbid_context *context) { free(context); }

Log *context_begin(turbid_context *context) {
    context->log.status = TURBID_OK;
    context->log.error[0] = '\0';
    context->log.strict = false;
    return &context->log;
}

void turbid_on_message(turbid_context *context, turbid_message_fn *call, void *user) {
    context->log.on_message = call;
    context->log.user = user;
}

void turbid_on_progress(turbid_context *context, turbid_progress_fn *call, void *user) {
    context->on_progress = call;
    context->progress_user = user;
}

turbid_status turbid_error_status(const turbid_context *context) { return context->log.status; }

const char *turbid_error_message(const turbid_context *context) { return context->log.error; }

void turbid_text_free(char *text) { free(text); }
