#define LANES 4
#define HALF 0
#define KERNELS cpu_portable_fp32
#include "device/cpu_kernels.h"
