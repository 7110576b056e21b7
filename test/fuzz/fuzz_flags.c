/* One word a line. A command line is refused with a reason, or its override is valid JSON. */
#include "cli/command.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *line = strndup((const char *)data, size), *rest = line;
    const char *words[MAX_WORDS];
    int count = 0;
    while (rest && count < MAX_WORDS)
        words[count++] = strsep(&rest, "\n");

    Command command;
    if (command_parse(&command, count, words)) {
        if (command_override(&command, "Optode.Source.ID"))
            command_withdraw(&command, "Optode.Source.ID");
        cJSON *again = cJSON_Parse(command.overrides_json);
        assert(cJSON_IsObject(again));
        cJSON_Delete(again);
    } else {
        assert(command.error[0]);
    }
    command_free(&command);
    free(line);
    return 0;
}
