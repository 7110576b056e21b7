/* .mc2, .ubj and .tx3: the values, with next to nothing around them. */
#include "formats/writers.h"

enum { GL_RGBA32F = 0x8814 };

bool write_raw(const Writing *job, NewFile *file, const Sequence *sequence) {
    (void)job;
    file_write(file, sequence->values, sequence->count * sizeof(float));
    return true;
}

bool write_tx3(const Writing *job, NewFile *file, const Sequence *sequence) {
    const uint32_t *size = written_size(job);
    const uint32_t header[] = {GL_RGBA32F, size[0], size[1], size[2]};
    file_write(file, header, sizeof header);
    return write_raw(job, file, sequence);
}
