/* Moves the cells that are not zero to a list, and leaves the planes empty. Most cells of a
 * time-resolved tally are never reached, and need not travel to the host. */

KERNEL void gather(ITEM Span span, GLOBAL u32 *main_plane, GLOBAL u32 *faint_plane,
                   GLOBAL u64 *high_plane, GLOBAL Control *control, GLOBAL Gathered *list) {
    u32 from = ITEM_INDEX * span.each;
    if (from >= span.count)
        return;
    u32 first = span.first + from;
    u32 end = first + (span.count - from < span.each ? span.count - from : span.each);
    u32 filled = 0;
    for (u32 cell = first; cell < end; cell++)
        filled += (main_plane[cell] | faint_plane[cell] | high_plane[cell]) != 0;
    if (!filled)
        return;

    GLOBAL Gathered *place = list + add_u32(&control->gathered, filled);
    for (u32 cell = first; cell < end; cell++) {
        Gathered entry = {(i64)high_plane[cell], main_plane[cell], faint_plane[cell], cell, 0};
        if (entry.main | entry.faint) {
            main_plane[cell] = 0;
            faint_plane[cell] = 0;
        }
        if (entry.high)
            high_plane[cell] = 0;
        if (entry.main || entry.faint || entry.high)
            *place++ = entry;
    }
}
