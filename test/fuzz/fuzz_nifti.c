/* A NIfTI file, gzipped or not, or by its first byte a .bnii or .npy file. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int first = size ? *data : 0;
    const char *name = first == '{' ? "volume.bnii" : first == 0x93 ? "volume.npy" : "volume.nii";
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    try_volume(NULL, name);
    return 0;
}
