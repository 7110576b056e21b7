#define LANES 8
#define HALF 0
#define KERNELS cpu_avx2_fp32
#include "device/cpu_kernels.h"
