/* A whole input: JSON or the legacy format, in any encoding. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_bytes(data, size);
    return 0;
}
