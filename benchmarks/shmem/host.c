/* The host heap between two PEs. It is standard OpenSHMEM 1.4, so that one source is built against each library.
   Prints the name and the median of each figure. */

#define _POSIX_C_SOURCE 200809L
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kSamples = 31, kLarge = 1 << 20 };

static long* word;
static char* block;
static long* local;

static void put(void) {
  shmem_putmem(word, local, sizeof *word, 1);
  shmem_quiet();
}
static void put_alone(void) { shmem_putmem(word, local, sizeof *word, 1); }
static void get(void) { shmem_getmem(local, word, sizeof *word, 1); }
static void fetch_add(void) { shmem_long_atomic_fetch_add(word, 1, 1); }
static void put_large(void) {
  shmem_putmem(block, local, kLarge, 1);
  shmem_quiet();
}
static void get_large(void) { shmem_getmem(local, block, kLarge, 1); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double nanoseconds(void (*operation)(void), int repeats) {
  double samples[kSamples];
  for (int sample = 0; sample < kSamples; ++sample) {
    const double start = now();
    for (int i = 0; i < repeats; ++i) operation();
    samples[sample] = (now() - start) / repeats;
  }
  qsort(samples, kSamples, sizeof *samples, by_value);
  return samples[kSamples / 2];
}

int main(void) {
  shmem_init();
  word = shmem_calloc(1, sizeof *word);
  block = shmem_align(4096, kLarge);
  local = memset(aligned_alloc(4096, kLarge), 1, kLarge);
  if (shmem_my_pe() == 0) {
    printf("8-byte put, ns\t%.1f\n", nanoseconds(put_alone, 20000));
    printf("8-byte put and quiet, ns\t%.1f\n", nanoseconds(put, 20000));
    printf("8-byte get, ns\t%.1f\n", nanoseconds(get, 20000));
    printf("fetch-add, ns\t%.1f\n", nanoseconds(fetch_add, 20000));
    printf("1 MiB put and quiet, GB/s\t%.1f\n", kLarge / nanoseconds(put_large, 100));
    printf("1 MiB get, GB/s\t%.1f\n", kLarge / nanoseconds(get_large, 100));
  }
  shmem_barrier_all();
  const double barrier = nanoseconds(shmem_barrier_all, 2000);
  if (shmem_my_pe() == 0) printf("barrier, ns\t%.0f\n", barrier);
  shmem_finalize();
  return 0;
}
