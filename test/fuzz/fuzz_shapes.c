/* The value of Shapes: a list of shapes, or a JData array. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *shapes = strndup((const char *)data, size);
    try_volume(shapes, NULL);
    free(shapes);
    return 0;
}
