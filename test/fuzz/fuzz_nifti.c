/* A NIfTI file, gzipped or not. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = fopen("volume.nii", "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    try_volume(NULL, "volume.nii");
    return 0;
}
