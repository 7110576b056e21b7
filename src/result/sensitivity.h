/* A sensitivity matrix, which is filled with the tallies of its parts as they finish. Only the
 * voxels that a channel's light has crossed are kept. */
#ifndef TURBID_RESULT_SENSITIVITY_H
#define TURBID_RESULT_SENSITIVITY_H

#include "result/result.h"

typedef struct Matrix Matrix;

Matrix *matrix_new(const Simulation *whole, Log *log);
void matrix_free(Matrix *matrix);
/* The largest share of a channel's mean path that a part's plain run left outside its box. */
double path_outside_box(const Simulation *run, const Tally *tally);
/* A part's plain run must come before its weighted ones. */
bool matrix_take(Matrix *matrix, const SensitivityPart *part, const Simulation *run,
                 const Tally *tally, Log *log);
/* Hands over all that it holds. */
Result *matrix_result(Matrix *matrix, const RunFacts *facts, Log *log);

#endif
