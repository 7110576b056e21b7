/* A stack of layers that is endless sideways. Its voxels are only the tally's: they go on for ever,
 * have no labels, and are counted along each axis. A flight ends at its layer's next interface. */

FUNCTION GLOBAL const Slab *layer_of(const World *world, const Photon *p) {
    return TABLE(world, Slab, layers) + p->layer;
}

FUNCTION void move_to_layer(const World *world, Photon *p, u32 layer, float depth) {
    p->layer = layer;
    p->thickness = layer_of(world, p)->thickness;
    p->depth_in_layer = lesser(greater(depth, 0), p->thickness);
}

FUNCTION bool is_at_interface(const World *world, const Photon *p) {
    (void)world;
    return HAS(world, LAYERS) &&
           (p->direction.z > 0 ? p->depth_in_layer >= p->thickness
                               : p->direction.z < 0 && p->depth_in_layer <= 0);
}

/* Along an endless axis the pitch is 0, and the one voxel is too wide to be left. */
FUNCTION u32 layered_index(float place, float pitch, float per_edge, float *offset) {
    float index = pitch > 0 ? lesser(greater(floorf(place * per_edge), -1e9f), 1e9f) : 0;
    *offset = pitch > 0 ? from_centre(place * per_edge, index) : place * per_edge;
    return (u32)((int)index + 1);
}

/* `place` is in voxel lengths, and within the stack. */
FUNCTION void put_in_layers(const World *world, Photon *p, Vector place) {
    Vector pitch = world->params->pitch;
    Vector per_edge = world->params->per_edge;
    p->index.x = layered_index(place.x, pitch.x, per_edge.x, &p->end.x);
    p->index.y = layered_index(place.y, pitch.y, per_edge.y, &p->end.y);
    p->index.z = layered_index(place.z, pitch.z, per_edge.z, &p->end.z);
    p->voxel = GET(bin_cells(world, word(p->index.x), word(p->index.y), word(p->index.z)), 0);
    u32 layer = 0;
    ROLLED
    while (layer + 1 < world->params->layers &&
           TABLE(world, Slab, layers)[layer + 1].top <= place.z)
        layer++;
    move_to_layer(world, p, layer, place.z - TABLE(world, Slab, layers)[layer].top);
    p->label = layer_of(world, p)->label;
}

/* Where a photon was `back` before its flight's end, in voxel lengths from the grid's corner. */
FUNCTION Vector place_of(const World *world, const Photon *p, float back) {
    Vector end = back == 0 ? p->end : moved(p->end, -back, per_edges(world, p->direction));
    if (!HAS(world, LAYERS)) {
        Vector point = grid_point(world, p->voxel, end);
        return HAS(world, STRETCHED) ? product(point, world->params->edge) : point;
    }
    Vector pitch = world->params->pitch;
    Vector per_edge = world->params->per_edge;
    return vector_of(fused((float)(int)p->index.x - 0.5f, pitch.x, end.x / per_edge.x),
                     fused((float)(int)p->index.y - 0.5f, pitch.y, end.y / per_edge.y),
                     layer_of(world, p)->top + fused(-back, p->direction.z, p->depth_in_layer));
}
