#define LANES 8
#define HALF 1
#define KERNELS cpu_avx2_fp16
#include "device/cpu_kernels.h"
