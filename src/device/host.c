#include "device/host.h"

#include "base/system.h"
#include "device/library.h"

static bool has_debians_comgr(void) { return library_is_loaded("*-linux-gnu/libamd_comgr.so.2"); }
static bool has_shared_clang(void) { return library_is_loaded("*/libclang-cpp.so.15"); }

bool opencl_would_clash(void) { return has_debians_comgr() && !has_shared_clang(); }

bool hip_would_clash(void) {
    return has_shared_clang() && !has_debians_comgr() &&
           library_is_loaded("*-linux-gnu/libamdhip64.so.5");
}

enum { PAGE = 4096, STRETCH = 4 << 20 };

static void touch_stretch(void *data, size_t index) {
    volatile char *stretch = (char *)data + index * STRETCH;
    for (size_t offset = 0; offset < STRETCH; offset += PAGE)
        stretch[offset] = 0;
}

void touch_pages(void *data, size_t bytes) {
    if (bytes / STRETCH >= 2)
        parallel_for(bytes / STRETCH, 0, touch_stretch, data);
}

#ifdef __SANITIZE_ADDRESS__
/* LeakSanitizer asks for this: PoCL and its compiler never free their caches. */
TURBID_API const char *__lsan_default_suppressions(void) {
    return "leak:libLLVM\nleak:libclang-cpp\nleak:libpocl\n";
}
#endif
