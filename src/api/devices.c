/* turbid_devices: every runtime and its devices, as JSON. */
#include "api/context.h"

#include <cjson/cJSON.h>

static bool describe_device(cJSON *list, const Device *device, int number) {
    cJSON *entry = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, entry) && cJSON_AddNumberToObject(entry, "number", number) &&
           cJSON_AddStringToObject(entry, "name", device->name) &&
           cJSON_AddStringToObject(entry, "architecture", device->architecture) &&
           cJSON_AddStringToObject(entry, "toolchain", device->toolchain) &&
           cJSON_AddStringToObject(entry, "bus_id", device->bus_id) &&
           cJSON_AddBoolToObject(entry, "gpu", device->is_gpu) &&
           cJSON_AddBoolToObject(entry, "fp16", device->has_fp16) &&
           cJSON_AddNumberToObject(entry, "units", device->units) &&
           cJSON_AddNumberToObject(entry, "max_group_size", device->max_group_size) &&
           cJSON_AddNumberToObject(entry, "group_memory", device->group_memory) &&
           cJSON_AddNumberToObject(entry, "l1_and_group_memory", device->l1_and_group_memory) &&
           cJSON_AddNumberToObject(entry, "l2_cache", (double)device->l2_cache) &&
           cJSON_AddNumberToObject(entry, "memory", (double)device->memory) &&
           cJSON_AddNumberToObject(entry, "max_buffer", (double)device->max_buffer);
}

static bool describe_runtime(cJSON *list, const RuntimeDevices *found) {
    cJSON *entry = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(list, entry) ||
        !cJSON_AddStringToObject(entry, "name", found->runtime->name) ||
        (found->count == 0 && !cJSON_AddStringToObject(entry, "reason", found->reason)))
        return false;
    cJSON *devices = cJSON_AddArrayToObject(entry, "devices");
    bool good = devices != NULL;
    for (int i = 0; good && i < found->count; i++)
        good = describe_device(devices, &found->devices[i], found->numbers[i]);
    return good;
}

char *turbid_devices(turbid_context *context) {
    Log *log = context_begin(context);
    DeviceCatalog *catalog = &context->open_devices.catalog;
    devices_list(catalog);
    cJSON *root = cJSON_CreateObject();
    cJSON *runtimes = cJSON_AddNumberToObject(root, "count", catalog->numbered)
                          ? cJSON_AddArrayToObject(root, "runtimes")
                          : NULL;
    bool good = runtimes != NULL;
    for (int i = 0; good && i < RUNTIMES; i++)
        good = describe_runtime(runtimes, &catalog->runtimes[i]);
    char *text = good ? cJSON_PrintUnformatted(root) : NULL;
    cJSON_Delete(root);
    if (!text)
        log_error(log, TURBID_NO_MEMORY, "out of memory for the list of devices");
    return text;
}
