#define LANES 16
#define HALF 0
#define KERNELS cpu_avx512_fp32
#include "device/cpu_kernels.h"
