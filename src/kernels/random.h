/* One random stream for each photon, from the seed and its number.
 *
 * Marsaglia's multiply-with-carry in base 2^32: the state is 64 bits, a step is one wide
 * multiply-add, and the period is about 2^63 because MULTIPLIER 2^32 - 1 is a safe prime. The
 * output is the two halves of the state combined, which hides the lattice of either. */

#define MULTIPLIER 4294883355U

typedef struct {
    u32 x, carry;
} Stream;

typedef struct {
    Word x, carry;
} Streams;

/* The finaliser of SplitMix64: one to one, and every input bit reaches every output bit. */
FUNCTION u64 scramble(u64 z) {
    z = (z ^ z >> 30) * (u64)0xbf58476d1ce4e5b9UL;
    z = (z ^ z >> 27) * (u64)0x94d049bb133111ebUL;
    return z ^ z >> 31;
}

/* `key` is scramble(seed), which puts the photons of two seeds far apart. */
FUNCTION Stream stream_of(u64 key, u64 photon) {
    u64 state = scramble(key + photon * (u64)0x9e3779b97f4a7c15UL);
    Stream stream = {(u32)state, (u32)(state >> 32)};
    /* A carry of 0 or of MULTIPLIER - 1 can be a fixed point, and a larger one is off the cycle. */
    if (stream.carry - 1 >= MULTIPLIER - 2)
        stream.carry ^= 0x40000000U;
    return stream;
}

FUNCTION u32 next_bits(Stream *stream) {
    u32 bits = stream->x ^ stream->carry;
    u64 state = (u64)stream->x * MULTIPLIER + stream->carry;
    stream->x = (u32)state;
    stream->carry = (u32)(state >> 32);
    return bits;
}

/* Only the lanes of the mask advance. */
FUNCTION Word next_words(Streams *streams, Mask mask) {
    Word bits = streams->x ^ streams->carry;
    Word x, carry;
    word_multiply_add(streams->x, MULTIPLIER, streams->carry, &x, &carry);
    streams->x = word_pick(mask, x, streams->x);
    streams->carry = word_pick(mask, carry, streams->carry);
    return bits;
}

/* Strictly between 0 and 1. Small values keep all 32 bits, so a free path can reach 22.9 mean
 * free paths. */
#define UNIFORM_SCALE 0x1.fffffcp-33f
#define UNIFORM_FLOOR 0x1p-33f

FUNCTION float uniform_of(u32 bits) { return fused((float)bits, UNIFORM_SCALE, UNIFORM_FLOOR); }

FUNCTION Wide uniforms_of(Word bits) {
    return wide_fma(to_wide(bits), wide(UNIFORM_SCALE), wide(UNIFORM_FLOOR));
}

FUNCTION float next_uniform(Stream *stream) { return uniform_of(next_bits(stream)); }

FUNCTION Angle next_azimuth(Stream *stream) { return angle_of_turns(next_uniform(stream)); }

/* sqrt(-2 ln u): the radius of a pair of standard normals. */
FUNCTION float next_rayleigh(Stream *stream) {
    return fast_sqrt(1.3862944f * fabsf(fast_log2(next_uniform(stream))));
}

/* A number that follows from the stream's state without advancing it. Rounding and roulette use
 * it, so that neither changes a path. */
FUNCTION float side_uniform(u32 state, u32 salt) {
    return uniform_of((u32)(scramble((u64)salt << 32 | state) >> 32));
}
