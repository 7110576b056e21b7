/* Streams a JData document to a file, as JSON or as Binary JData (draft 2, little-endian). Its
 * arrays can be gigabytes long, more than cJSON prints. */
#ifndef TURBID_FORMATS_TREE_H
#define TURBID_FORMATS_TREE_H

#include "formats/writers.h"

typedef struct {
    const Writing *job;
    NewFile *file;
    bool binary;
    int depth;
    bool has_member; /* the innermost open object or list does */
} Tree;

typedef struct {
    turbid_type type; /* uint8, uint32 or float32 */
    int rank;
    size_t shape[TURBID_MAX_RANK];
    bool column_major;
    const void *data;
} TreeArray;

/* `key` is NULL in a list and for the root. `bracket` is one of { } [ ]. */
void tree_open(Tree *tree, const char *key, char bracket);
void tree_close(Tree *tree, char bracket);
void tree_text(Tree *tree, const char *key, const char *text);
void tree_integer(Tree *tree, const char *key, int64_t value);
void tree_real(Tree *tree, const char *key, double value);
void tree_sizes(Tree *tree, const char *key, const size_t *sizes, int count);
/* Compressed as Output.zip says. */
bool tree_array(Tree *tree, const char *key, const TreeArray *array);

#endif
