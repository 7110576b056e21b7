#include "device/devices.h"

#include "base/os/machine.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CUDA, HIP, OPENCL, CPU };
static const Runtime *const runtimes[RUNTIMES] = {&cuda_runtime, &hip_runtime, &opencl_runtime,
                                                  &cpu_runtime};

static RuntimeDevices *ask(DeviceCatalog *catalog, int which) {
    RuntimeDevices *found = &catalog->runtimes[which];
    if (found->asked)
        return found;
    Log log = {0};
    found->asked = true;
    found->runtime = runtimes[which];
    found->count = found->runtime->list(found->devices, MAX_DEVICES, &log);
    found->card_unused = found->count == 0 && log.status == TURBID_DEVICE_ERROR;
    if (found->count == 0)
        (void)snprintf(found->reason, sizeof found->reason, "%.511s", log.error);
    return found;
}

/* ---- Numbering ---- */

/* Some systems' ROCm keeps their OpenCL from starting, so it must not start for another maker's
 * card. */
static bool kernel_shows_a_gpu_for(int runtime) {
    return runtime == HIP ? may_have_amd_gpu() : may_have_gpu();
}

/* The number that another runtime has given to this card, or 0. */
static int number_elsewhere(const DeviceCatalog *catalog, const Device *device) {
    for (int r = 0; r < RUNTIMES && device->bus_id[0]; r++) {
        const RuntimeDevices *other = &catalog->runtimes[r];
        for (int i = 0; i < other->count && other->runtime != device->runtime; i++)
            if (other->numbers[i] && strcmp(other->devices[i].bus_id, device->bus_id) == 0)
                return other->numbers[i];
    }
    return 0;
}

/* Numbers devices, best first, until `wanted` have one. Starting HIP or OpenCL costs time and
 * much memory, so on a machine without a GPU they come after the CPU. */
static void number_up_to(DeviceCatalog *catalog, int wanted) {
    static const struct {
        int runtime;
        bool ahead_of_cpu;
    } steps[] = {{CUDA, false}, {HIP, true},  {OPENCL, true},
                 {CPU, false},  {HIP, false}, {OPENCL, false}};
    while (catalog->numbered < wanted && catalog->steps < (int)(sizeof steps / sizeof *steps)) {
        int step = catalog->steps++;
        bool gpus_only = steps[step].ahead_of_cpu;
        if (gpus_only && !kernel_shows_a_gpu_for(steps[step].runtime))
            continue;
        RuntimeDevices *found = ask(catalog, steps[step].runtime);
        for (int i = 0; i < found->count; i++) {
            if (found->numbers[i] || (gpus_only && !found->devices[i].is_gpu))
                continue;
            int known = number_elsewhere(catalog, &found->devices[i]);
            found->numbers[i] = known ? known : ++catalog->numbered;
        }
    }
}

void devices_list(DeviceCatalog *catalog) { number_up_to(catalog, RUNTIMES * MAX_DEVICES + 1); }

/* As `named` sees it, or the best runtime when that is NULL. */
static const Device *with_number(const DeviceCatalog *catalog, const RuntimeDevices *named,
                                 int number) {
    for (int r = 0; r < RUNTIMES; r++) {
        const RuntimeDevices *found = &catalog->runtimes[r];
        for (int i = 0; i < found->count && (!named || named == found); i++)
            if (found->numbers[i] == number)
                return &found->devices[i];
    }
    return NULL;
}

/* ---- Reading -G ---- */

typedef struct {
    int numbers[MAX_DEVICES];
    int count;
} Selection;

static bool select_number(Selection *selection, long number, const char *text, Log *log) {
    if (number < 1 || number > (long)RUNTIMES * MAX_DEVICES || selection->count == MAX_DEVICES)
        return fail(log, TURBID_BAD_INPUT,
                    "Session.Devices (-G) is \"%s\": name at most %d devices, by the numbers "
                    "that -L shows, which start at 1",
                    text, MAX_DEVICES);
    for (int i = 0; i < selection->count; i++)
        if (selection->numbers[i] == number)
            return fail(log, TURBID_BAD_INPUT,
                        "Session.Devices (-G) is \"%s\", which names device %ld twice; a mask is "
                        "written without commas, such as 11",
                        text, number);
    selection->numbers[selection->count++] = (int)number;
    return true;
}

/* Nothing, or the single digit 0, selects none and so leaves the choice to us. */
static bool read_selection(const char *text, Selection *selection, Log *log) {
    const char *next = text + strspn(text, " \t");
    size_t digits = strspn(next, "01");
    if (next[digits + strspn(next + digits, " \t")] == '\0') {
        for (size_t i = 0; i < digits; i++)
            if (next[i] == '1' && !select_number(selection, (long)i + 1, text, log))
                return false;
        return digits < 2 || selection->count > 0 ||
               fail(log, TURBID_BAD_INPUT,
                    "Session.Devices (-G) is \"%s\", a mask that selects no device", text);
    }
    while (*next) {
        if (!isdigit((unsigned char)*next))
            return fail(log, TURBID_BAD_INPUT,
                        "Session.Devices (-G) is \"%s\": give a device's number (2), a mask "
                        "(1101) or a list (1,2,4)",
                        text);
        char *end = NULL;
        if (!select_number(selection, strtol(next, &end, 10), text, log))
            return false;
        next = end + strspn(end, ",; \t");
    }
    return true;
}

/* ---- Choosing ---- */

static const RuntimeDevices *named_runtime(DeviceCatalog *catalog, const char *name, Log *log) {
    for (int r = 0; r < RUNTIMES; r++) {
        if (strcmp(name, runtimes[r]->name) != 0)
            continue;
        const RuntimeDevices *found = ask(catalog, r);
        if (found->count > 0)
            return found;
        log_error(log, TURBID_NO_DEVICE, "the %s runtime has no device: %s", name, found->reason);
        return NULL;
    }
    log_error(log, TURBID_BAD_INPUT,
              "Session.Runtime is \"%s\": use auto, cuda, opencl, hip or cpu", name);
    return NULL;
}

/* Runtimes list their GPUs first. Where there are any, ranks use no other devices. */
static const Device *in_turn(const RuntimeDevices *found, int turn) {
    int alike = 1;
    while (alike < found->count && found->devices[alike].is_gpu == found->devices[0].is_gpu)
        alike++;
    return &found->devices[turn % alike];
}

/* A batch job that was given a card should not spend its hours on the CPU unnoticed. */
static bool warn_of_unused_cards(const DeviceCatalog *catalog, Log *log) {
    for (int r = 0; r < RUNTIMES; r++)
        if (catalog->runtimes[r].card_unused &&
            !warn(log, "no GPU is used (--runtime cpu silences this): %s",
                  catalog->runtimes[r].reason))
            return false;
    return true;
}

static const Device *choose_best(DeviceCatalog *catalog, int turn, Log *log) {
    number_up_to(catalog, 1);
    for (int r = 0; r < RUNTIMES; r++)
        if (with_number(catalog, &catalog->runtimes[r], 1))
            return in_turn(&catalog->runtimes[r], turn);
    log_error(log, TURBID_NO_DEVICE, "no runtime has a device: %s", catalog->runtimes[CPU].reason);
    return NULL;
}

static const Device *choose_number(DeviceCatalog *catalog, const RuntimeDevices *named, int number,
                                   Log *log) {
    number_up_to(catalog, number);
    if (!with_number(catalog, named, number))
        devices_list(catalog);
    const Device *device = with_number(catalog, named, number);
    if (device)
        return device;
    const Device *other = with_number(catalog, NULL, number);
    if (named && other)
        log_error(log, TURBID_NO_DEVICE,
                  "Session.Devices (-G) selects device %d (%s), which the %s runtime cannot use; "
                  "its first device is number %d in the list of -L",
                  number, other->name, named->runtime->name, named->numbers[0]);
    else
        log_error(log, TURBID_NO_DEVICE,
                  "Session.Devices (-G) selects device %d, but the last that -L lists is %d",
                  number, catalog->numbered);
    return NULL;
}

/* Scripts pass MCX's default, -G 1, to whichever runtime: it means that one's first device. */
static const Device *choose_first(DeviceCatalog *catalog, const RuntimeDevices *named) {
    if (named->count == 1)
        return &named->devices[0];
    devices_list(catalog);
    const Device *first = with_number(catalog, named, 1);
    return first ? first : &named->devices[0];
}

static bool check_fp16(DeviceCatalog *catalog, const Device *device, Log *log) {
    if (device->has_fp16)
        return true;
    const char *able = cpu_runtime.name;
    if (device->vendor != VENDOR_OTHER && device->is_gpu) {
        const RuntimeDevices *native = ask(catalog, device->vendor == VENDOR_NVIDIA ? CUDA : HIP);
        if (native->count > 0 && native->devices[0].has_fp16)
            able = native->runtime->name;
    }
    return fail(log, TURBID_NO_DEVICE,
                "%s has no fp16 arithmetic under the %s runtime: use --runtime %s, or "
                "--precision fp32",
                device->name, device->runtime->name, able);
}

int devices_choose(DeviceCatalog *catalog, const RunOptions *options, int turn,
                   const Device **chosen, Log *log) {
    Selection selection = {0};
    if (options->devices && !read_selection(options->devices, &selection, log))
        return 0;
    const RuntimeDevices *named = NULL;
    if (options->runtime && strcmp(options->runtime, "auto") != 0) {
        named = named_runtime(catalog, options->runtime, log);
        if (!named)
            return 0;
    }
    int count = selection.count > 0 ? selection.count : 1;
    for (int i = 0; i < count; i++) {
        if (selection.count == 0)
            chosen[i] = named ? in_turn(named, turn) : choose_best(catalog, turn, log);
        else if (named && count == 1 && selection.numbers[0] == 1)
            chosen[i] = choose_first(catalog, named);
        else
            chosen[i] = choose_number(catalog, named, selection.numbers[i], log);
        if (!chosen[i] ||
            (options->precision == PRECISION_FP16 && !check_fp16(catalog, chosen[i], log)))
            return 0;
    }
    return named || chosen[0]->is_gpu || warn_of_unused_cards(catalog, log) ? count : 0;
}

const Device *devices_fallback(DeviceCatalog *catalog, const Device *device, Precision precision) {
    if (!device->bus_id[0] || device->runtime == runtimes[OPENCL])
        return NULL;
    const RuntimeDevices *found = ask(catalog, OPENCL);
    for (int i = 0; i < found->count; i++) {
        const Device *twin = &found->devices[i];
        if (strcmp(twin->bus_id, device->bus_id) == 0 &&
            (twin->has_fp16 || precision != PRECISION_FP16))
            return twin;
    }
    return NULL;
}
