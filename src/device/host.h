/* Care of the host process that every vendor's runtime needs. */
#ifndef TURBID_DEVICE_HOST_H
#define TURBID_DEVICE_HOST_H

#include "base/os/signals.h"

#include <stdbool.h>
#include <stddef.h>

/* Debian 12 builds ROCm 5's compiler and PoCL's on one LLVM, and the second to load aborts the
 * process. These say whether that would happen; `hip` is asked once HIP's library is open. */
bool opencl_would_clash(void);
bool hip_would_clash(void);

/* For memory that a large read is about to overwrite. A driver's copy would fault fresh pages in
 * one by one, which takes longer than the transfer. */
void touch_pages(void *data, size_t bytes);

#endif
