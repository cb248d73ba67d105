/* Bare-metal firmware that runs model_predict on each window of windows.bin.
 *
 * For each it writes three integers to results.bin: the label, the timer's ticks and the bytes of
 * stack used. First comes such a record for a loop of known length, which gives the instructions
 * in a tick. The files are the host's, reached through Arm's semihosting calls.
 */
#include <stdint.h>

#include "model.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004) /* counts down */
#define TIMER_RELOAD REGISTER(0x40000008)

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18 };
enum { READ_BINARY = 1, WRITE_BINARY = 5, FINISHED = 0x20026, FAILED = 0x20023 };
enum { WATCHED_WORDS = 16384, PAINT = 0x5AC3A53C, KNOWN_TURNS = 1000000 };

static float window[MODEL_N_CHANNELS * MODEL_N_TIMEPOINTS], probabilities[MODEL_N_CLASSES];

static int host(int operation, uintptr_t argument) {
    register int r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static int file_call(int operation, uintptr_t a, uintptr_t b, uintptr_t c) {
    uintptr_t block[3] = {a, b, c};
    return host(operation, (uintptr_t)block);
}

static int known_loop(const float *x, float *out) {
    int turns = KNOWN_TURNS;
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(turns) : : "cc");
    return 2 * KNOWN_TURNS; /* its instructions */
}

static __attribute__((noipa)) void measure(int (*predict)(const float *, float *), int file) {
    volatile uint32_t *top, *p;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (p = top - WATCHED_WORDS; p < top; ++p) *p = PAINT;

    int32_t record[3];
    TIMER_VALUE = UINT32_MAX;
    uint32_t start = TIMER_VALUE;
    record[0] = predict(window, probabilities);
    record[1] = start - TIMER_VALUE;

    for (p = top - WATCHED_WORDS; p < top && *p == PAINT; ++p) {}
    if (p == top - WATCHED_WORDS) host(EXIT, FAILED); /* the stack went deeper than we watch */
    record[2] = (top - p) * sizeof *p;
    file_call(WRITE, file, (uintptr_t)record, sizeof record);
}

static void reset(void) {
    COPROCESSOR_ACCESS |= 0xF << 20; /* turns the floating-point unit on */
    __asm__ volatile("dsb\n isb");
    TIMER_RELOAD = UINT32_MAX;
    TIMER_CONTROL = 1;

    int in = file_call(OPEN, (uintptr_t) "windows.bin", READ_BINARY, sizeof "windows.bin" - 1);
    int out = file_call(OPEN, (uintptr_t) "results.bin", WRITE_BINARY, sizeof "results.bin" - 1);
    measure(known_loop, out);
    while (file_call(READ, in, (uintptr_t)window, sizeof window) == 0) measure(model_predict, out);
    host(EXIT, FINISHED);
}

static void fault(void) { host(EXIT, FAILED); }

extern char stack_top[];
__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, reset, fault, fault};
