#include "compat/output_types.h"

/* clang-format off */
const char *const OUTPUT_TYPE_NAMES[] = {
    "x", "f", "e", "l", "j", "p", "m", "t", "b", "r", "s", "a", "d", "u", "v", "w", "q",
    "flux", "fluence", "energy", "absorption", "length", "pathlength", "jacobian", "wl", "nscat",
    "wp", "wm", "wltof", "wptof", "rf", "rfmus", "adjoint", "adjoint_dcoeff", "adjoint_mus",
    "adjoint_musp", "adjoint_mua_d", "adjoint_mua_musp", NULL};
static const char LETTERS[] = "xfeljpmtbrsaduvwq" "xfeelljjppmtbrsaduvwq";
/* clang-format on */
_Static_assert(sizeof LETTERS == sizeof OUTPUT_TYPE_NAMES / sizeof(char *), "one for each name");

/* In the order of LETTERS. */
static const struct {
    VolumeTally volume;
    uint32_t derivative_count;
    Derivative derivatives[MAX_DERIVATIVES];
} MEANINGS[] = {
    {.volume = {.score = SCORE_FLUENCE, .is_rate = true}},
    {.volume = {.score = SCORE_FLUENCE}},
    {.volume = {.score = SCORE_ABSORPTION}},
    {.volume = {.score = SCORE_PATH_LENGTH}},
    {.volume = {.score = SCORE_DETECTED_PATH}},
    {.volume = {.score = SCORE_DETECTED_SCATTERS}},
    {.volume = {.score = SCORE_DETECTED_MOMENTUM}},
    {.volume = {.score = SCORE_DETECTED_PATH, .weighting = WEIGHT_BY_TIME}},
    {.volume = {.score = SCORE_DETECTED_SCATTERS, .weighting = WEIGHT_BY_TIME}},
    {.volume = {.score = SCORE_DETECTED_PATH, .weighting = WEIGHT_BY_PHASE}},
    {.volume = {.score = SCORE_DETECTED_SCATTERS, .weighting = WEIGHT_BY_PHASE}},
    {{.score = SCORE_FLUENCE}, 1, {BY_MUA}},
    {{.score = SCORE_FLUENCE}, 1, {BY_DIFFUSION}},
    {{.score = SCORE_FLUENCE}, 1, {BY_MUS}},
    {{.score = SCORE_FLUENCE}, 1, {BY_REDUCED_MUS}},
    {{.score = SCORE_FLUENCE}, 2, {BY_MUA, BY_DIFFUSION}},
    {{.score = SCORE_FLUENCE}, 2, {BY_MUA, BY_REDUCED_MUS}},
};

char output_type_letter(size_t name) { return LETTERS[name]; }

static bool check_list(const char *letters, Log *log) {
    const char *other = letters + strspn(letters, strchr("jp", *letters) ? "jp" : "xfel");
    return !letters[1] || !*other ||
           fail(log, TURBID_BAD_INPUT,
                "Session.OutputType lists %c, which needs a run of its own; a list may have "
                "flux or fluence, energy and length, or else j and p",
                *other);
}

static bool add_volume(Tallies *tallies, char letter, Log *log) {
    size_t row = (size_t)(strchr(LETTERS, letter) - LETTERS);
    VolumeTally volume = MEANINGS[row].volume;
    for (uint32_t i = 0; i < tallies->volume_count; i++)
        if (tallies->volumes[i].score == volume.score)
            return fail(log, TURBID_BAD_INPUT, "Session.OutputType lists the %s twice",
                        SCORES[volume.score].needs_replay ? SCORES[volume.score].quantity
                                                          : SCORES[volume.score].name);
    tallies->volumes[tallies->volume_count++] = volume;
    tallies->derivative_count = MEANINGS[row].derivative_count;
    memcpy(tallies->derivatives, MEANINGS[row].derivatives, sizeof tallies->derivatives);
    return true;
}

bool tallies_of_letters(char *letters, const Scene *scene, bool lenient, Tallies *tallies,
                        Log *log) {
    /* With nothing to replay, `r` is how MCX's inputs ask for both parts of the fluence. */
    if (scene->frequency > 0 && strcmp(letters, "r") == 0 && !can_detect(scene))
        *letters = 'x';
    if (!check_list(letters, log))
        return false;
    for (const char *letter = letters; *letter; letter++)
        if (!add_volume(tallies, *letter, log))
            return false;
    if (scene->frequency == 0 || tallies_replay(tallies))
        return true;
    tallies->volumes[0].weighting = WEIGHT_BY_PHASE;
    const char *other = strpbrk(letters, "el");
    tallies->volumes[0].is_rate |= other != NULL;
    return !other || (lenient && !letters[1]) ||
           fail(log, TURBID_BAD_INPUT,
                "Session.OutputType is %c, but with Optode.Source.Frequency only the complex "
                "fluence can be tallied: choose x or f",
                *other);
}
