/* The photon kernel, written once for every target.
 *
 * The frequent steps (scatter.h, crossing.h) work on lanes: one photon on a GPU, and 4 to 16 on a
 * CPU. A target supplies five lane types and their operations:
 *
 *   Wide  fp32, with + - *     wide_fma, wide_min, wide_less, wide_pick, wide_log2, ...
 *   Word  uint32, with + - * ^ word_equal, word_pick, to_wide, to_word, ...
 *   Real  fp32 or fp16         real_add, real_mul, real_fma, ..., narrow, widen
 *   Pair  two Reals            pair_of, first_of, second_of, pair_add, pair_mul, pair_fma, ...
 *   Mask  one truth a lane     both, either, unless, any_lane, FOR_LANES
 *
 * The rare events (life.h and what it calls) are scalar fp32 code for one Photon. A *warp* is the
 * work-items that run in step, or one CPU thread.
 *
 * A photon's history must depend on the seed and its number alone. So the compiler may not
 * contract or reassociate, fused operations are written out, and no output option touches a value
 * that the transport reads. */
#ifndef TURBID_KERNELS_KERNEL_H
#define TURBID_KERNELS_KERNEL_H

#include "kernels/params.h"

#if defined(__CUDACC__) || defined(__HIPCC_RTC__) || defined(__OPENCL_VERSION__)
#define ON_GPU
#include "kernels/targets/gpu.h"
#endif

/* Each file builds on those before it. */
#include "kernels/vector.h"

#include "kernels/random.h"

#include "kernels/photon.h"

#include "kernels/grid.h"

#include "kernels/cells.h"

#ifdef ON_GPU
#include "kernels/targets/gpu_deposits.h"
#else
#include "kernels/targets/cpu_deposits.h"
#endif

#include "kernels/tally.h"

#include "kernels/attenuation.h"

#include "kernels/frequency.h"

#include "kernels/surfaces.h"

#include "kernels/replay.h"

#include "kernels/score.h"

#include "kernels/fresnel.h"

#include "kernels/polarised.h"

#include "kernels/layers.h"

#include "kernels/media.h"

#include "kernels/trajectory.h"

#include "kernels/detect.h"

#include "kernels/binned.h"

#include "kernels/scatter.h"

#include "kernels/crossing.h"

#include "kernels/source.h"

#include "kernels/fluorescence.h"

#include "kernels/launch.h"

#include "kernels/boundary.h"

#include "kernels/importance.h"

#include "kernels/life.h"

#include "kernels/walk.h"

#include "kernels/gather.h"

#endif
