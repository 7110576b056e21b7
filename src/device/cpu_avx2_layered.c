#define LANES 8
#define HALF 0
#define POSSIBLE_FEATURES CPU_PLAIN_FEATURES
#define CERTAIN_FEATURES CPU_LAYERED_FEATURES
#define KERNELS cpu_avx2_layered
#include "device/cpu_kernels.h"
