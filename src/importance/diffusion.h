/* The steady diffusion equation on a coarse grid of cells, which is all that a plan needs: a map
 * that is wrong by a factor of two costs little time, and never changes an expected value.
 * Places are in voxel lengths from the grid's corner, along every axis. */
#ifndef TURBID_IMPORTANCE_DIFFUSION_H
#define TURBID_IMPORTANCE_DIFFUSION_H

#include "model/scene.h"

typedef struct {
    double low[3], high[3];
} Box;

static inline bool box_holds(const Box *box, const double point[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (!(point[axis] >= box->low[axis] && point[axis] <= box->high[axis]))
            return false;
    return true;
}

/* The grid, or as much of endless layers as can matter. */
Box body_bounds(const Scene *scene);
/* False outside the body. */
bool medium_at(const Scene *scene, const double place[3], Medium *medium);

/* The mean optics of a cell's tissue. */
typedef struct {
    float tissue; /* its share of the cell */
    float mua, reduced_mus, n;
    bool diffuses; /* some of it scatters enough for a map to apply */
} Material;

/* A box cut into cells. Arrays over it have a border of one cell on every face. */
typedef struct {
    const Scene *scene;
    Box box, bounds;
    size_t size[3], stride[3], count;
    double cell[3];
    Material *materials;
    /* The light that leaves the tissue from a cell, for a fluence of 1. It is negative in the
     * border and in cells without tissue. */
    float *escape;
} CoarseGrid;

/* Cuts the box into about `cells` cells that are nearly cubes. */
bool coarse_grid_new(CoarseGrid *grid, const Scene *scene, Box box, double cells, Log *log);
void coarse_grid_free(CoarseGrid *grid);
/* The cell of a point, or the nearest one. */
size_t coarse_cell_at(const CoarseGrid *grid, const double point[3]);
void coarse_cell_centre(const CoarseGrid *grid, size_t cell, double centre[3]);

static inline double coarse_cell_volume(const CoarseGrid *grid) {
    return grid->cell[0] * grid->cell[1] * grid->cell[2];
}

/* The equation's matrix. */
typedef struct {
    const CoarseGrid *grid;
    float *conductance[3]; /* to the next cell along each axis */
    float *per_diagonal;   /* 0 outside the tissue */
    double relaxation;
} Diffusion;

/* `decay` is the Laplace variable s / c: light of age t counts exp(-s t) times. */
bool diffusion_new(Diffusion *diffusion, const CoarseGrid *grid, double decay, Log *log);
void diffusion_free(Diffusion *diffusion);
/* Fills `fluence` for the power that each cell receives. The matrix is symmetric, so a detector's
 * response in place of the power gives the importance. */
void diffusion_solve(const Diffusion *diffusion, const double *power, double *fluence);

#endif
