/* Windows' side of machine.h, signals.h and loader.h. */
#include "base/os/loader.h"
#include "base/os/machine.h"
#include "base/os/signals.h"
#include "base/os/windows/wide.h"

#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- The machine ---- */

double now_ms(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return 1e3 * (double)ticks.QuadPart / (double)rate.QuadPart;
}

void init_timed_condition(pthread_cond_t *condition) { pthread_cond_init(condition, NULL); }

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms) {
    int64_t ms = (int64_t)fmax(0, ceil(deadline_ms - now_ms()));
    struct timespec left = {ms / 1000, (long)(ms % 1000) * 1000000};
    return pthread_cond_timedwait_relative_np(condition, lock, &left) == 0;
}

/* It is 0 for a process that spans several groups of 64 cores. */
uint64_t affinity_hash(void) {
    DWORD_PTR own = 0, all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
    return own;
}

int usable_cores(void) {
    uint64_t mask = affinity_hash();
    return mask ? __builtin_popcountll(mask) : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

uint64_t physical_memory(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    GlobalMemoryStatusEx(&memory);
    return memory.ullTotalPhys;
}

void *map_zeros(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap(void *data, size_t bytes) {
    (void)bytes;
    VirtualFree(data, 0, MEM_RELEASE);
}

void prefer_huge_pages(void *data, size_t bytes) { (void)data, (void)bytes; }

uint64_t process_id(void) { return GetCurrentProcessId(); }

void read_host_name(char *name, size_t size) {
    wchar_t wide[256];
    char text[1024];
    if (GetComputerNameExW(ComputerNameDnsHostname, wide, &(DWORD){256}) &&
        narrow(wide, text, sizeof text))
        (void)snprintf(name, size, "%s", text);
}

void read_processor_name(char *name, size_t size) {
    char text[256];
    if (RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     "ProcessorNameString", RRF_RT_REG_SZ, NULL, text,
                     &(DWORD){sizeof text}) == ERROR_SUCCESS)
        (void)snprintf(name, size, "%s", text);
}

bool may_have_gpu(void) { return true; }
bool may_have_amd_gpu(void) { return true; }
bool surely_has_amd_gpu(void) { return false; }

/* Python and MATLAB set the locale of another C library than MinGW's msvcrt. */
double strtod_plain(const char *text, char **end) { return strtod(text, end); }

/* ---- The command ---- */

/* msvcrt's own parser, which also expands * and ?, as the shells of other systems do. */
int __wgetmainargs(int *argc, wchar_t ***argv, wchar_t ***variables, int expand, int *new_mode);

static UINT shells_code_page;
static void restore_code_page(void) { SetConsoleOutputCP(shells_code_page); }

void prepare_command(int *argc, char ***argv) {
    wchar_t **wide, **variables;
    if (__wgetmainargs(argc, &wide, &variables, true, &(int){0}) != 0 ||
        !(*argv = calloc((size_t)*argc + 1, sizeof **argv)))
        abort();
    for (int i = 0; i < *argc; i++) {
        size_t size = 3 * wcslen(wide[i]) + 1;
        if (!((*argv)[i] = malloc(size)) || !narrow(wide[i], (*argv)[i], size))
            abort();
    }
    _setmode(_fileno(stdin), _O_BINARY);
    shells_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8))
        atexit(restore_code_page);
    const DWORD outputs[] = {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    for (int i = 0; i < 2; i++) {
        DWORD mode;
        if (GetConsoleMode(GetStdHandle(outputs[i]), &mode))
            SetConsoleMode(GetStdHandle(outputs[i]), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
}

static void (*stop)(bool is_ctrl_c);

/* When the window closes, the process ends as this returns. Waiting gains it some seconds. */
static BOOL WINAPI on_event(DWORD event) {
    stop(event == CTRL_C_EVENT);
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

void catch_stop_signals(void (*on_stop)(bool is_ctrl_c)) {
    stop = on_stop;
    SetConsoleCtrlHandler(on_event, TRUE);
}

void ignore_broken_pipes(void) {}
SignalHandlers signals_keep(void) { return (SignalHandlers){0}; }
void signals_restore(const SignalHandlers *kept) { (void)kept; }

/* ---- The loader ---- */

void *load_library(const char *path, char *error, size_t size) {
    /* With a full path, the library's own dependencies are looked for beside it. A bare name is
     * not looked for in the working directory, which may hold anybody's files. */
    bool bare = base_name(path) == path;
    wchar_t full[LONGEST_PATH];
    if (bare ? !*widen(path, full) : !_wfullpath(full, WIDE(path), LONGEST_PATH))
        return NULL;
    HMODULE library = LoadLibraryExW(full, NULL,
                                     LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                                         (bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR));
    DWORD reason = GetLastError();
    if (!library && (bare ? reason != ERROR_MOD_NOT_FOUND : path_exists(path)))
        (void)snprintf(error, size, ": Windows error %lu for %s", reason, path);
    return library;
}

void *find_symbol(void *library, const char *name) {
    return library ? (void *)(uintptr_t)GetProcAddress(library, name) : NULL;
}

static const char *file_of(HMODULE module, char path[LONGEST_PATH]) {
    wchar_t wide[LONGEST_PATH];
    return GetModuleFileNameW(module, wide, LONGEST_PATH) ? narrow(wide, path, LONGEST_PATH) : NULL;
}

const char *file_holding(const void *address, char path[LONGEST_PATH]) {
    const DWORD manner =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE module;
    return GetModuleHandleExW(manner, address, &module) ? file_of(module, path) : NULL;
}

const char *program_file(char path[LONGEST_PATH]) { return file_of(NULL, path); }

bool library_is_loaded(const char *pattern) {
    (void)pattern;
    return false;
}
