/* Moves the cells that are not zero to a list, and leaves the cells empty. Most cells of a
 * time-resolved tally are never reached, and need not travel to the host. */

KERNEL void gather(ITEM Span span, GLOBAL MainWord *main_words, GLOBAL u64 *faint_words,
                   GLOBAL u64 *high_words, GLOBAL Control *control, GLOBAL Gathered *list) {
    u32 from = ITEM_INDEX * span.each;
    if (from >= span.count)
        return;
    u32 first = span.first + from;
    u32 end = first + (span.count - from < span.each ? span.count - from : span.each);
    for (u32 copy = 1; copy < span.faint_copies; copy++)
        for (u32 cell = first; cell < end; cell++) {
            faint_words[cell] += faint_words[cell + copy * span.faint_stride];
            faint_words[cell + copy * span.faint_stride] = 0;
        }
    u32 filled = 0;
    for (u32 cell = first; cell < end; cell++)
        filled += (main_words[cell] | faint_words[cell] | high_words[cell]) != 0;
    if (!filled)
        return;

    GLOBAL Gathered *place = list + add_u32(&control->gathered, filled);
    for (u32 cell = first; cell < end; cell++) {
        u64 units = main_words[cell];
        u64 faint = faint_words[cell];
        u64 high = high_words[cell];
        if (!(units | faint | high))
            continue;
        i64 whole = (u32)units + ((i64)faint >> 32);
        Gathered entry = {(i64)(high + (units >> 32)) + (whole >> 32), (u32)whole, (u32)faint, cell,
                          0};
        *place++ = entry;
        /* On a CPU, memory that was never written costs nothing. */
        if (units)
            main_words[cell] = 0;
        if (faint)
            faint_words[cell] = 0;
        if (high)
            high_words[cell] = 0;
    }
}
