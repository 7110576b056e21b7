/* Runs the built-in cube, and prints the fluence rate along the beam. */
#include <stdio.h>
#include <turbid.h>

int main(void) {
    turbid_context *context = turbid_context_new();
    if (!context)
        return 1;
    turbid_input *input = turbid_input_from_benchmark(context, "cube60");
    bool ready = input && turbid_input_merge(context, input, "{\"Session\": {\"Photons\": 1e5}}");
    turbid_simulation *simulation = ready ? turbid_simulation_new(context, input) : NULL;
    turbid_result *result = simulation ? turbid_run(context, simulation) : NULL;

    turbid_type type;
    int rank;
    size_t shape[TURBID_MAX_RANK]; /* source, gate, z, y, x */
    const float *fluence =
        result ? turbid_result_array(result, "fluence", &type, &rank, shape) : NULL;
    int status = fluence ? 0 : 1;
    if (status)
        fprintf(stderr, "%s\n", turbid_error_message(context));
    for (size_t z = 0; fluence && z < 10; z++)
        printf("%4.1f mm  %.4g /mm^2/s\n", z + 0.5, fluence[(z * shape[3] + 29) * shape[4] + 29]);

    turbid_result_free(result);
    turbid_simulation_free(simulation);
    turbid_input_free(input);
    turbid_context_free(context);
    return status;
}
