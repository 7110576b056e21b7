/* Arrays of numbers, in memory and as JData annotations. */
#ifndef TURBID_FORMATS_JDATA_ARRAY_H
#define TURBID_FORMATS_JDATA_ARRAY_H

#include "formats/jdata/codec.h"
#include "formats/jdata/json.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "file data is used as it is stored");

typedef enum {
    ELEMENT_UINT8,
    ELEMENT_UINT16,
    ELEMENT_UINT32,
    ELEMENT_UINT64,
    ELEMENT_INT8,
    ELEMENT_INT16,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_HALF,
    ELEMENT_SINGLE,
    ELEMENT_DOUBLE
} Element;

/* JData's names, indexed by Element and ended by NULL. */
extern const char *const ELEMENT_NAMES[];
size_t element_bytes(Element type);
/* `data` need not be aligned. */
double element_value(Element type, const void *data, size_t index);

typedef struct {
    Element type;
    int rank;
    size_t shape[TURBID_MAX_RANK];
    bool column_major; /* the first index is the fastest */
    uint8_t *data;     /* release with free() */
} Tensor;

size_t array_count(const Tensor *array);
/* False, with an error, if the array would not fit in this machine's memory. */
bool array_fits(const Tensor *array, const char *name, Log *log);
/* Copies four axes with any strides (in bytes) to `to`, the first axis fastest. */
void gather(void *to, const void *from, size_t bytes, const size_t shape[4],
            const ptrdiff_t strides[4]);

bool is_jdata_array(const cJSON *item);
/* Fills in all but the data, of an annotated array or of plain nested lists. */
bool jdata_read_header(const cJSON *item, const char *name, Tensor *array, Log *log);
bool jdata_read(const cJSON *item, const char *name, Tensor *array, Log *log);
cJSON *jdata_write(const Tensor *array, Zip zip, Log *log);
/* json_print_exact with the array as a last member, whose data cJSON never copies or scans. */
char *jdata_print_with(cJSON *document, const char *key, const Tensor *array, Zip zip, Log *log);

#endif
