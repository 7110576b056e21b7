/* CUDA and HIP have the same calls under other names. This is the queue of both; cuda.c and hip.c
 * find the libraries and the devices, and supply what differs. */
#ifndef TURBID_DEVICE_MODULE_H
#define TURBID_DEVICE_MODULE_H

#include "device/library.h"
#include "device/module_api.h"
#include "device/runtime.h"

#define SHARED_POINTER(name, cuda, hip, parameters) int(*name) parameters;
#define OWN_POINTER(result, name, parameters) result(*name) parameters;

typedef struct {
    MODULE_FUNCTIONS(SHARED_POINTER)
    CUDA_FUNCTIONS(OWN_POINTER)
    HIP_FUNCTIONS(OWN_POINTER)
} Driver;

typedef struct {
    COMPILER_FUNCTIONS(SHARED_POINTER)
    NVRTC_FUNCTIONS(OWN_POINTER)
    char options[160]; /* the architecture and the rules of arithmetic */
    uint64_t file_size;
} Compiler;

enum { MAX_PARAMETER_BYTES = 4096, MAX_BUFFERS = 32 };

typedef struct ModuleQueue ModuleQueue;

typedef struct {
    const char *name;
    /* Loads the libraries and takes hold of the device. */
    bool (*attach)(ModuleQueue *queue, Log *log);
    void (*detach)(ModuleQueue *queue);
    /* Around every call: the calling thread may be using another device for its own work. */
    void (*enter)(ModuleQueue *queue);
    void (*leave)(ModuleQueue *queue);
    const char *(*error_text)(const Driver *driver, int error);
    int (*allow_group_memory)(ModuleQueue *queue, void *kernel, uint32_t bytes); /* may be NULL */
    int (*launch)(ModuleQueue *queue, void *kernel, const Launch *launch);
} Dialect;

struct ModuleQueue {
    const Dialect *dialect;
    Device device;
    Driver driver;
    Compiler compiler;
    void *stream;
    void *context, *callers_context; /* CUDA */
    int handle, callers_device;      /* CUDA's name for the device; HIP's current one */
};

/* A Buffer is its device address. */
Queue *module_open(const Dialect *dialect, const Device *device, Log *log);
void module_close(Queue *handle);
uint64_t module_free_memory(Queue *handle);
Program *module_build(Queue *handle, const char *source, const char *options, Log *log);
void module_free_program(Queue *handle, Program *program);
bool module_count_registers(Queue *handle, Program *program, const Launch *launch, uint32_t *count,
                            Log *log);
Buffer *module_allocate(Queue *handle, size_t bytes, Log *log);
void module_free_buffer(Queue *handle, Buffer *buffer);
bool module_zero(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, Log *log);
bool module_write(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, const void *data,
                  Log *log);
bool module_read(Queue *handle, Buffer *buffer, size_t offset, size_t bytes, void *data, Log *log);
bool module_launch(Queue *handle, Program *program, const Launch *launch, Log *log);

#define MODULE_OPERATIONS                                                                          \
    .close = module_close, .free_memory = module_free_memory, .build = module_build,               \
    .free_program = module_free_program, .count_registers = module_count_registers,                \
    .allocate = module_allocate, .free_buffer = module_free_buffer, .zero = module_zero,           \
    .write = module_write, .read = module_read, .launch = module_launch

#endif
