#define LANES 4
#define HALF 1
#define KERNELS cpu_portable_fp16
#include "device/cpu_kernels.h"
