/* The first byte names a codec. The rest is tried as its stream, and must survive as its data. */
#include "formats/jdata/codec.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { LIMIT = 5000 };
    if (!size--)
        return 0;
    Zip zip = (Zip)(*data++ % (ZIP_LZ4HC + 1));
    Log log = {0};
    Bytes plain = {0};
    Bytes packed = {0};
    if (zip_decode(zip, data, size, LIMIT, &plain, &log) && plain.size > LIMIT)
        abort();
    free(plain.data);
    if (!zip_encode(zip, data, size, &packed, &log) ||
        !zip_decode(zip, packed.data, packed.size, size, &plain, &log) || plain.size != size ||
        memcmp(plain.data, data, size) != 0)
        abort();
    free(plain.data);
    free(packed.data);
    return 0;
}
