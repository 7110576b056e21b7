/* Loads OpenCL's ICD loader and finds the devices of all its platforms. */
#ifndef TURBID_DEVICE_OPENCL_DEVICES_H
#define TURBID_DEVICE_OPENCL_DEVICES_H

#include "device/opencl_api.h"
#include "device/runtime.h"

#define OPENCL_POINTER(result, name, parameters) result(*name) parameters;
typedef struct {
    OPENCL_FUNCTIONS(OPENCL_POINTER)
} OpenCL;

/* GPUs come first, and the strongest of them leads. */
int opencl_list(Device *devices, int capacity, Log *log);
/* Fills the table, and returns OpenCL's handle for a listed device, or NULL. */
void *opencl_find(OpenCL *cl, const Device *device, Log *log);

#endif
