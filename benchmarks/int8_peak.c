/* Prints one core's int8 peak in billions of operations a second: dot products on registers alone. */
#include <stdio.h>
#include <time.h>

#define SUMS 14 /* independent, so that none waits for another */
#define ROUNDS 20000000L

int main(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    /* In assembly, because a compiler may keep the sums in memory. Their values do not matter. */
    for (long round = 0; round < ROUNDS; round++)
        __asm__ volatile(".irp sum,16,17,18,19,20,21,22,23,24,25,26,27,28,29\n"
                         "vpdpbusd %zmm30, %zmm31, %zmm\\sum\n"
                         ".endr");
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    double seconds = (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9;
    printf("%.0f\n", 128.0 * SUMS * ROUNDS / seconds / 1e9); /* 64 products and 64 sums each */
    return 0;
}
