/* The library's JSON, as text for people and for the scripts that read MCX's. */
#ifndef TURBID_CLI_REPORT_H
#define TURBID_CLI_REPORT_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdio.h>

/* From turbid_result_summary. */
void report_result(FILE *out, const cJSON *summary);
/* From turbid_devices: every runtime, or only the one named. False if there is no such one. */
bool report_devices(FILE *out, const cJSON *listing, const char *only);

#endif
