/* The MEX file: it passes arrays and texts between MATLAB or Octave and turbid.h.
 *
 *     [values, warnings] = turbid_mex(command, text, fields)
 *
 * `fields` and `values` are cells with a column for each name and its value. A value of class char
 * is JSON. `text` is an input (JSON or a path) or, for the command 'load', a result's path. */
#include "turbid.h"

#include <mex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_OCTAVE
extern volatile sig_atomic_t octave_interrupt_state;
static bool is_interrupted(void) { return octave_interrupt_state > 0; }
static char *text_of(const mxArray *array) { return mxArrayToString(array); }
#else
extern bool utIsInterruptPending(void); /* of libut; MATLAB has no documented way to ask */
static bool is_interrupted(void) { return utIsInterruptPending(); }
static char *text_of(const mxArray *array) { return mxArrayToUTF8String(array); }
#endif

/* By turbid_type. */
static const mxClassID CLASSES[] = {mxUINT8_CLASS, mxUINT16_CLASS, mxUINT32_CLASS, mxUINT64_CLASS,
                                    mxINT32_CLASS, mxSINGLE_CLASS, mxDOUBLE_CLASS};
enum { TYPES = sizeof CLASSES / sizeof *CLASSES };

/* It keeps the devices and their kernels from call to call. */
static turbid_context *context;

/* Any mx function may leave by an error, so what the library has handed out is held here, where the
 * next call finds and frees it. */
static struct {
    turbid_input *input;
    turbid_simulation *simulation;
    turbid_result *result;
    turbid_fields *fields;
    char *json;
    char warnings[16384]; /* a line each; raising one during the run could jump out of it */
} held;

static void release(void) {
    turbid_text_free(held.json);
    turbid_fields_free(held.fields);
    turbid_result_free(held.result);
    turbid_simulation_free(held.simulation);
    turbid_input_free(held.input);
    memset(&held, 0, sizeof held);
}

static void shut_down(void) {
    release();
    turbid_context_free(context);
    context = NULL;
}

static void on_message(void *user, turbid_level level, const char *text) {
    (void)user;
    size_t length = strlen(held.warnings);
    if (level == TURBID_WARNING)
        (void)snprintf(held.warnings + length, sizeof held.warnings - length, "%s\n", text);
}

static bool on_progress(void *user, uint64_t done, uint64_t total) {
    (void)user, (void)done, (void)total;
    return !is_interrupted();
}

static void check(bool succeeded) {
    static const char *const ids[] = {"turbid:error",  "turbid:input",  "turbid:input",
                                      "turbid:file",   "turbid:device", "turbid:device",
                                      "turbid:memory", "turbid:stopped"};
    if (succeeded)
        return;
    release();
    mexErrMsgIdAndTxt(ids[turbid_error_status(context)], "%s", turbid_error_message(context));
}

/* ---- In ---- */

static turbid_field field_of(const mxArray *name, const mxArray *value) {
    turbid_field field = {.name = name ? text_of(name) : NULL};
    if (!field.name || !value)
        mexErrMsgIdAndTxt("turbid:input", "a field needs a name and a value");
    if (mxIsChar(value)) {
        field.json = text_of(value);
        return field;
    }
    int type = 0;
    while (type < TYPES && CLASSES[type] != mxGetClassID(value))
        type++;
    if (type == TYPES || mxIsComplex(value) || mxIsSparse(value) ||
        mxGetNumberOfDimensions(value) > TURBID_MAX_RANK)
        mexErrMsgIdAndTxt("turbid:input", "%s must be a text or an array of real numbers",
                          field.name);
    field.type = (turbid_type)type;
    field.rank = (int)mxGetNumberOfDimensions(value);
    field.data = mxGetData(value);
    size_t stride = mxGetElementSize(value);
    for (int axis = 0; axis < field.rank; stride *= field.shape[axis++]) {
        field.shape[axis] = (size_t)mxGetDimensions(value)[axis];
        field.strides[axis] = (ptrdiff_t)stride;
    }
    return field;
}

static void make_input(const char *text, const mxArray *cell) {
    size_t count = mxGetNumberOfElements(cell) / 2;
    turbid_field *fields = mxCalloc(count + 1, sizeof *fields);
    for (size_t i = 0; i < count; i++)
        fields[i] =
            field_of(mxGetCell(cell, (mwIndex)(2 * i)), mxGetCell(cell, (mwIndex)(2 * i + 1)));
    held.input = text[strspn(text, " \t\r\n")] == '{' ? turbid_input_from_json(context, text)
                                                      : turbid_input_from_file(context, text);
    bool made = held.input && turbid_input_set_fields(context, held.input, fields, count);
    for (size_t i = 0; i < count; i++) {
        mxFree((void *)fields[i].name);
        mxFree((void *)fields[i].json);
    }
    mxFree(fields);
    check(made);
}

/* ---- Out ---- */

/* The field is contiguous, with its first axis fastest. */
static void put_value(mxArray *cell, size_t index, const turbid_field *field) {
    mxArray *value = field->json ? mxCreateString(field->json) : NULL;
    if (!value) {
        mwSize shape[TURBID_MAX_RANK] = {1, 1};
        for (int axis = 0; axis < field->rank; axis++)
            shape[axis] = (mwSize)field->shape[axis];
        value = mxCreateNumericArray(field->rank > 2 ? field->rank : 2, shape, CLASSES[field->type],
                                     field->imaginary ? mxCOMPLEX : mxREAL);
        size_t bytes = mxGetNumberOfElements(value) * mxGetElementSize(value);
        if (bytes)
            memcpy(mxGetData(value), field->data, bytes);
        if (bytes && field->imaginary)
            memcpy(mxGetImagData(value), field->imaginary, bytes);
    }
    mxSetCell(cell, (mwIndex)(2 * index), mxCreateString(field->name));
    mxSetCell(cell, (mwIndex)(2 * index + 1), value);
}

static mxArray *listed_values(void) {
    size_t count = 0;
    while (turbid_fields_at(held.fields, count))
        count++;
    mxArray *cell = mxCreateCellMatrix(2, (mwSize)count);
    for (size_t i = 0; i < count; i++)
        put_value(cell, i, turbid_fields_at(held.fields, i));
    return cell;
}

/* A row-major array with its axes reversed is column-major, so no value moves. */
static mxArray *result_values(void) {
    size_t count = 0;
    while (turbid_result_name(held.result, count))
        count++;
    mxArray *cell = mxCreateCellMatrix(2, (mwSize)count + 1);
    for (size_t i = 0; i < count; i++) {
        turbid_field field = {.name = turbid_result_name(held.result, i)};
        size_t shape[TURBID_MAX_RANK];
        field.data = turbid_result_array(held.result, field.name, &field.type, &field.rank, shape);
        for (int axis = 0; axis < field.rank; axis++)
            field.shape[axis] = shape[field.rank - 1 - axis];
        put_value(cell, i, &field);
    }
    check((held.json = turbid_result_summary(context, held.result)));
    put_value(cell, count, &(turbid_field){.name = "summary", .json = held.json});
    return cell;
}

static mxArray *simulate(bool save) {
    check((held.simulation = turbid_simulation_new(context, held.input)));
    check(!save || turbid_simulation_check_output(context, held.simulation));
    check((held.result = turbid_run(context, held.simulation)));
    check(!save || turbid_result_save(context, held.result));
    return result_values();
}

static mxArray *obey(const char *command, const char *text, const mxArray *fields) {
    if (strcmp(command, "version") == 0)
        return mxCreateString(turbid_version());
    if (strcmp(command, "devices") == 0) {
        check((held.json = turbid_devices(context)));
        return mxCreateString(held.json);
    }
    if (strcmp(command, "load") == 0) {
        check((held.fields = turbid_load_fields(context, text)));
        return listed_values();
    }
    make_input(text, fields);
    if (strcmp(command, "pmcx") != 0)
        return simulate(strcmp(command, "save") == 0);
    check((held.fields = turbid_pmcx_run(context, held.input, 0)));
    return listed_values();
}

__attribute__((visibility("default"))) void mexFunction(int out_count, mxArray *out[], int in_count,
                                                        const mxArray *in[]) {
    if (out_count != 2 || in_count != 3 || !mxIsChar(in[0]) || !mxIsChar(in[1]) || !mxIsCell(in[2]))
        mexErrMsgIdAndTxt("turbid:input", "call turbid, turbid_load or mcx, not the MEX file");
    if (!context) {
        if (!(context = turbid_context_new()))
            mexErrMsgIdAndTxt("turbid:memory", "out of memory");
        turbid_on_message(context, on_message, NULL);
        turbid_on_progress(context, on_progress, NULL);
        mexLock(); /* scripts begin with `clear all`, which would close the devices */
        mexAtExit(shut_down);
    }
    release();
    char *command = text_of(in[0]), *text = text_of(in[1]);
    out[0] = obey(command, text, in[2]);
    out[1] = mxCreateString(held.warnings);
    mxFree(command);
    mxFree(text);
    release();
}
