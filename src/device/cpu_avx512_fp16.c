#define LANES 16
#define HALF 1
#define KERNELS cpu_avx512_fp16
#include "device/cpu_kernels.h"
