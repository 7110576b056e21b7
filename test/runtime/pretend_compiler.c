/* Stands in for the NVRTC of CUDA PRETEND_RELEASE or, with -DPRETEND_HIP, for hiprtc. It compiles
 * nothing: it fails, or never returns if the variable PRETEND_SLOW is set. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PRETEND_HIP
#define NAME(nvrtc, hiprtc) hiprtc
#else
#define NAME(nvrtc, hiprtc) nvrtc
#endif

enum { FAILED = 6 };
static const char COMPLAINT[] = "this compiler is pretence";

int NAME(nvrtcVersion, hiprtcVersion)(int *major, int *minor) {
    *major = PRETEND_RELEASE;
    *minor = 0;
    return 0;
}
int NAME(nvrtcCreateProgram, hiprtcCreateProgram)(void) { return 0; }
int NAME(nvrtcDestroyProgram, hiprtcDestroyProgram)(void) { return 0; }
int NAME(nvrtcCompileProgram, hiprtcCompileProgram)(void) {
    if (!getenv("PRETEND_SLOW"))
        return FAILED;
    (void)fputs("compiling\n", stderr);
    for (;;)
        sleep(1);
}
int NAME(nvrtcGetProgramLogSize, hiprtcGetProgramLogSize)(void *unit, size_t *size) {
    (void)unit;
    *size = sizeof COMPLAINT;
    return 0;
}
int NAME(nvrtcGetProgramLog, hiprtcGetProgramLog)(void *unit, char *text) {
    (void)unit;
    memcpy(text, COMPLAINT, sizeof COMPLAINT);
    return 0;
}
int NAME(nvrtcGetCUBINSize, hiprtcGetCodeSize)(void) { return FAILED; }
int NAME(nvrtcGetCUBIN, hiprtcGetCode)(void) { return FAILED; }

#ifndef PRETEND_HIP
int nvrtcGetPTXSize(void) { return FAILED; }
int nvrtcGetPTX(void) { return FAILED; }
int nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return 0;
}
int nvrtcGetSupportedArchs(int *known) {
    *known = PRETEND_RELEASE < 13 ? 50 : 75;
    return 0;
}
#endif
