/* MCX's .inp format: one item a line, and any words after its numbers are a comment. */
#ifndef TURBID_COMPAT_INP_H
#define TURBID_COMPAT_INP_H

#include "formats/jdata/json.h"

/* The JSON document that the text stands for. */
cJSON *legacy_document(const char *text, const char *name, Log *log);

#endif
