#include "formats/jdata/json.h"

#include "base/os/machine.h"
#include "base/system.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NO_BREAK_SPACE "\xc2\xa0" /* text pasted from a web page has them */

/* Copies lenient JSON to the strict form that cJSON reads, keeping every line where it was. */
typedef struct {
    const char *text, *name;
    const char *in;
    char *out;
    char *comma; /* copied, with nothing after it yet */
    int depth;
    uint32_t members[JSON_MAX_NESTING + 1];
    size_t values;
    Log *log;
} Cleaner;

static size_t line_of(const char *text, const char *at) {
    size_t line = 1;
    for (const char *p = text; p < at; p++)
        line += *p == '\n' || (*p == '\r' && p[1] != '\n');
    return line;
}

/* The length of the longest start of `text` that splits no UTF-8 character. */
static int whole_characters(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    while (length && ((uint8_t)text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

static bool syntax_error(const Cleaner *cleaner, const char *text, const char *at,
                         const char *cause) {
    const char *start = at;
    while (start > text && start[-1] != '\n' && start[-1] != '\r')
        start--;
    size_t rest = strcspn(at, "\r\n");
    return fail(cleaner->log, TURBID_BAD_SYNTAX, "%s, line %zu, column %zu: %s%s%.*s",
                cleaner->name, line_of(text, at), (size_t)(at - start) + 1, cause,
                rest ? ", at: " : "", whole_characters(at, rest < 30 ? rest : 30), at);
}

static bool refuse(const Cleaner *cleaner, const char *at, const char *cause) {
    return syntax_error(cleaner, cleaner->text, at, cause);
}

static void copy(Cleaner *cleaner, size_t length) {
    memcpy(cleaner->out, cleaner->in, length);
    cleaner->in += length;
    cleaner->out += length;
}

static bool copy_string(Cleaner *cleaner) {
    const char *end = cleaner->in + 1;
    for (;; end += 2) {
        end += strcspn(end, "\"\\");
        if (*end == '"')
            break;
        if (!end[0] || !end[1])
            return refuse(cleaner, cleaner->in, "a string has no closing quote");
        if (strncmp(end, "\\u0000", 6) == 0)
            return refuse(cleaner, end, "a string holds a zero character");
        if (!strchr("\"\\/bfnrtu", end[1]) ||
            (end[1] == 'u' && strspn(end + 2, "0123456789abcdefABCDEF") < 4))
            return refuse(cleaner, end, "unknown escape (in a path, write / or \\\\)");
    }
    copy(cleaner, (size_t)(end + 1 - cleaner->in));
    return true;
}

static bool blank_comment(Cleaner *cleaner) {
    const char *end;
    if (cleaner->in[0] == '/' && cleaner->in[1] == '*') {
        end = strstr(cleaner->in + 2, "*/");
        if (!end)
            return refuse(cleaner, cleaner->in, "a comment has no end");
        end += 2;
    } else {
        end = cleaner->in + strcspn(cleaner->in, "\r\n");
    }
    for (; cleaner->in < end; cleaner->in++)
        *cleaner->out++ = strchr("\r\n", *cleaner->in) ? *cleaner->in : (char)' ';
    return true;
}

static bool at_comment(const char *in) {
    return in[0] == '#' || (in[0] == '/' && (in[1] == '/' || in[1] == '*'));
}

static bool replace(Cleaner *cleaner, const char *word, const char *strict) {
    if (*cleaner->in != *word || strncmp(cleaner->in, word, strlen(word)) != 0)
        return false;
    cleaner->in += strlen(word);
    cleaner->out = stpcpy(cleaner->out, strict);
    return true;
}

static bool copy_token(Cleaner *cleaner) {
    char letter = *cleaner->in;
    char *comma = cleaner->comma;
    cleaner->comma = letter == ',' ? cleaner->out : NULL;
    if (letter == '"')
        return copy_string(cleaner);
    if (letter == '{' || letter == '[') {
        if (cleaner->depth == JSON_MAX_NESTING)
            return refuse(cleaner, cleaner->in, "nested deeper than the limit of 64 levels");
        cleaner->members[++cleaner->depth] = 0;
    } else if ((letter == '}' || letter == ']') && cleaner->depth) {
        cleaner->depth--;
        if (comma)
            *comma = ' ';
    } else if (letter == ':' && ++cleaner->members[cleaner->depth] > JSON_MAX_MEMBERS) {
        return refuse(cleaner, cleaner->in, "an object has more than the limit of 10000 keys");
    }
    cleaner->values += letter == ',' || letter == '[' || letter == '{';
    if (cleaner->values > JSON_MAX_VALUES)
        return refuse(cleaner, cleaner->in, "more than the limit of 1e8 values");
    if (letter == '.' && strchr("[,:- \t\r\n", cleaner->out[-1]) &&
        isdigit((uint8_t)cleaner->in[1]))
        *cleaner->out++ = '0';
    if (!replace(cleaner, "NaN", "\"NaN\"") && !replace(cleaner, "Infinity", "1e999   "))
        copy(cleaner, 1);
    return true;
}

/* Copies white space and comments. */
static bool copy_gap(Cleaner *cleaner) {
    for (;;) {
        if (*cleaner->in && (uint8_t)*cleaner->in <= ' ')
            copy(cleaner, 1);
        else if (replace(cleaner, NO_BREAK_SPACE, "  "))
            continue;
        else if (!at_comment(cleaner->in))
            return true;
        else if (!blank_comment(cleaner))
            return false;
    }
}

static bool clean(Cleaner *cleaner) {
    if (!copy_gap(cleaner))
        return false;
    if (*cleaner->in != '{' && *cleaner->in != '[')
        return refuse(cleaner, cleaner->in, "expected JSON, starting with {");
    do {
        if (!copy_token(cleaner) || !copy_gap(cleaner))
            return false;
    } while (cleaner->depth && *cleaner->in);
    enum { BYTES_A_VALUE = sizeof(cJSON) + 16 };
    if (cleaner->values * BYTES_A_VALUE > physical_memory())
        return fail(cleaner->log, TURBID_NO_MEMORY,
                    "%s: its %zu values need %.3g GB of memory; use a compressed array or a file",
                    cleaner->name, cleaner->values, (double)cleaner->values * BYTES_A_VALUE / 1e9);
    return true;
}

static void explain(const Cleaner *cleaner, const char *strict, const char *at) {
    const char *cause = "a comma, colon, bracket or value is missing or misspelt";
    /* cJSON points one past a key that does not open with a quote. */
    if (at > strict && (uint8_t)at[-1] > ' ' && !strchr("\"{}[],:0123456789", at[-1]))
        at--;
    while (at > strict && ((uint8_t)*at & 0xc0) == 0x80)
        at--;
    if (cleaner->depth && (!at[0] || !at[1]))
        cause = "the text ends before its brackets close";
    else if (*at == '\'' || strncmp(at, "\xe2\x80\x9c", 3) == 0)
        cause = "JSON needs straight double quotes";
    (void)syntax_error(cleaner, strict, at, cause);
}

cJSON *json_parse(const char *text, const char *name, const char **rest, Log *log) {
    size_t length = strlen(text);
    char *strict = allocate(log, length / 3 * 5 + 8, 1, name); /* NaN grows from 3 letters to 5 */
    if (!strict)
        return NULL;
    Cleaner cleaner = {.text = text, .name = name, .in = text, .out = strict, .log = log};
    cJSON *document = NULL;
    if (clean(&cleaner)) {
        const char *end = strict;
        document = cJSON_ParseWithOpts(strict, &end, false);
        if (!document)
            explain(&cleaner, strict, end);
        else if (rest)
            *rest = cleaner.in;
    }
    free(strict);
    return document;
}

bool parse_number(const char *text, double *value) {
    static const struct {
        const char *name;
        double value;
    } words[] = {{"_NaN_", NAN},        {"_Inf_", INFINITY}, {"+_Inf_", INFINITY},
                 {"-_Inf_", -INFINITY}, {"true", 1},         {"false", 0}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(text, words[i].name) == 0) {
            *value = words[i].value;
            return true;
        }
    char *end = NULL;
    *value = strtod_plain(text, &end);
    return end != text && !end[strspn(end, " \t\r\n")] && !strpbrk(text, "xX(");
}

bool json_number(const cJSON *item, double *value) {
    if (cJSON_IsString(item))
        return parse_number(item->valuestring, value);
    *value = cJSON_IsNumber(item) ? item->valuedouble : cJSON_IsTrue(item);
    return cJSON_IsNumber(item) || cJSON_IsBool(item);
}

static Excerpt exact_number(double value) {
    Excerpt number;
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        if (strtod(number.text, NULL) == value)
            break;
    }
    char *decimal_comma = strchr(number.text, ',');
    if (decimal_comma)
        *decimal_comma = '.';
    return number;
}

Excerpt json_excerpt(const cJSON *item) {
    enum { LONGEST = 70 };
    if (cJSON_IsNumber(item))
        return exact_number(item->valuedouble);
    Excerpt excerpt = {"missing"};
    char *text = item ? cJSON_PrintUnformatted(item) : NULL;
    if (text)
        (void)snprintf(excerpt.text, sizeof excerpt.text, "%.*s%s", whole_characters(text, LONGEST),
                       text, strlen(text) > LONGEST ? "..." : "");
    free(text);
    return excerpt;
}

static bool spell_numbers(cJSON *item) { // NOLINT(misc-no-recursion): nesting is limited
    for (cJSON *child = item->child; child; child = child->next)
        if (!spell_numbers(child))
            return false;
    if (!cJSON_IsNumber(item))
        return true;
    double value = item->valuedouble;
    const char *infinity = value < 0 ? "\"-_Inf_\"" : "\"_Inf_\"";
    if (isfinite(value))
        item->valuestring = strdup(exact_number(value).text);
    else
        item->valuestring = strdup(isnan(value) ? "\"_NaN_\"" : infinity);
    item->type = cJSON_Raw | (item->type & cJSON_StringIsConst);
    return item->valuestring != NULL;
}

char *json_print_exact(cJSON *document) {
    return spell_numbers(document) ? cJSON_Print(document) : NULL;
}
