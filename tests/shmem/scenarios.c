/* Whole programs, in C11, for tests/cli/test_shmem.py. The first argument names one. */

#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <shmemx.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "wrong: %s\n", #condition), exit(99)))

static long counter = 5;
static long words[SHMEM_SYNC_SIZE];
#ifndef CONSTANT
#define CONSTANT 42
#endif
static const int constant = CONSTANT;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void count(void) {
  shmem_atomic_add(&counter, 1, 0);
  shmem_barrier_all();
  REQUIRE(shmem_g(&counter, 0) == 5 + shmem_n_pes());
  REQUIRE(shmem_g(SHMEM_CTX_DEFAULT, &constant, 0) == 42);
  shmem_sync(SHMEM_TEAM_WORLD);
  shmem_sync(0, 0, shmem_n_pes(), words);
}

static void sum_by_mpi(void) {
  int one = 1;
  int ranks = 0;
  int rank = -1;
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  REQUIRE(ranks == 3);
  printf("rank %d\n", rank);
}

/* Capitals start a library, small letters end it, and the digits use one. */
static void coexist(const char* steps) {
  for (; *steps != '\0'; ++steps) {
    if (*steps == 'M') REQUIRE(MPI_Init(NULL, NULL) == MPI_SUCCESS);
    if (*steps == 'm') REQUIRE(MPI_Finalize() == MPI_SUCCESS);
    if (*steps == 'S') shmem_init();
    if (*steps == 's') shmem_finalize();
    if (*steps == '1') sum_by_mpi();
    if (*steps == '2') count();
  }
}

/* The last PE makes it, while the others wait. */
static void make_mistake(const char* name) {
  long* block = shmem_malloc(64);
  long* device = shmem_malloc_with_hints(64, SHMEMX_MALLOC_DEVICE);
  long local = 0;
  shmem_ctx_t context;
  shmem_ctx_create(0, &context);
  shmem_ctx_destroy(context);
  if (is(name, "after_finalize")) shmem_finalize();
  if (is(name, "other_size")) shmem_malloc(shmem_my_pe() == 0 ? SIZE_MAX : 64);
  if (shmem_my_pe() == shmem_n_pes() - 1) {
    if (is(name, "after_finalize")) shmem_quiet();
    if (is(name, "large_pe")) shmem_long_p(block, 1, shmem_n_pes());
    if (is(name, "negative_pe")) shmem_atomic_inc(device, -1);
    if (is(name, "pe_on_stream")) shmemx_putmem_on_stream(device, block, 8, 7, NULL);
    if (is(name, "stack")) shmem_getmem(block, &local, 8, 0);
    if (is(name, "malloc")) shmem_long_wait_until(malloc(8), SHMEM_CMP_EQ, 1);
    if (is(name, "constant")) shmem_int_p((int*)&constant, 1, 0);
    if (is(name, "too_long")) shmem_long_put(block, &local, SIZE_MAX / 8 + 2, 0);
    if (is(name, "misaligned")) shmem_long_atomic_add((long*)((char*)block + 4), 1, 0);
    if (is(name, "null")) shmem_putmem(block, NULL, 8, 0);
    if (is(name, "stride")) shmem_long_iput(block, words, 0, 1, 2, 0);
    if (is(name, "comparison")) shmem_long_test(block, 77, 0);
    if (is(name, "free")) shmem_free(block + 1);
    if (is(name, "context")) shmem_ctx_long_p(context, block, 1, 0);
    if (is(name, "root")) shmem_broadcastmem(SHMEM_TEAM_WORLD, block, block, 8, 9);
    if (is(name, "active_set")) shmem_barrier(0, 1, 9, words);
    if (is(name, "unlock")) shmem_clear_lock(words);
    if (is(name, "leaves")) exit(0);
    if (is(name, "fails")) exit(3);
    if (is(name, "killed")) raise(SIGKILL);
    if (is(name, "crashes")) raise(SIGSEGV);
  }
  shmem_barrier_all();
  sleep(600);
}

static void fork_a_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    const long inherited = counter;
    counter = 1000;
    exit(inherited == 5 ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  shmem_barrier_all();
  count();
}

static long* late_block;

/* Is registered before shmem_init, as the destructor of a global object is. */
static void clean_up(void) {
  printf("cleaned %ld\n", *late_block);
  shmem_free(late_block);
  shmem_finalize();
}

static void exit_with_a_block(const char* how) {
  late_block = shmem_malloc(sizeof *late_block);
  *late_block = 3;
  REQUIRE(shmem_malloc_with_hints(8, SHMEMX_MALLOC_DEVICE) != NULL);
  if (is(how, "together")) exit(0);
  if (shmem_my_pe() != 1) sleep(600);
  if (is(how, "globally")) shmem_global_exit(7);
  exit(7);
}

static void* read_for_ever(void* file) {
  char line[8];
  return fgets(line, sizeof line, file);
}

static void end_the_job(void) {
  int ends[2];
  pthread_t reader;
  REQUIRE(pipe(ends) == 0 && pthread_create(&reader, NULL, read_for_ever, fdopen(ends[0], "r")) == 0);
  char name[32];
  snprintf(name, sizeof name, "unflushed-%d", shmem_my_pe());
  fputs("kept", fopen(name, "w"));
  shmem_barrier_all();
  if (shmem_my_pe() == 1) shmem_global_exit(7);
  sleep(600);
}

/* The message is too long to leave before its receiver asks for it. */
static void wait_with_a_message_pending(void) {
  enum { kBytes = 8 << 20 };
  char* message = calloc(kBytes, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  if (shmem_my_pe() == 0) MPI_Isend(message, kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
  if (shmem_my_pe() == 1) MPI_Recv(message, kBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  shmem_barrier_all();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(message);
}

static void say_what_is_reached(void) {
  const int other = 1 - shmem_my_pe();
  printf("%d %d %d\n", shmem_pe_accessible(other), shmem_addr_accessible(&counter, other),
         shmem_addr_accessible(shmem_malloc(8), other));
}

static void hold_a_heap(void) {
  REQUIRE(shmem_malloc_with_hints(8, SHMEMX_MALLOC_DEVICE) != NULL);
  if (shmem_my_pe() != 0) return;
  printf("%d\n", getpid());
  fflush(stdout);
  getchar();
}

int main(int argc, char** argv) {
  const char* name = argv[1];
  if (is(name, "coexist")) return coexist(argv[2]), 0;
  if (is(name, "before_init")) shmem_long_p(&counter, 1, 0);
  if (is(name, "exit")) atexit(clean_up);
  shmem_init();
  if (is(name, "exit")) exit_with_a_block(argv[2]);
  if (is(name, "pending")) wait_with_a_message_pending();
  if (is(name, "reach")) say_what_is_reached();
  if (is(name, "mistake")) make_mistake(argv[2]);
  if (is(name, "count")) count();
  if (is(name, "fork")) fork_a_child();
  if (is(name, "global_exit")) end_the_job();
  if (is(name, "hold")) hold_a_heap();
  if (is(name, "barriers")) {
    for (int i = 0; i < atoi(argv[2]); ++i) shmem_barrier_all();
  }
  for (int i = 2; is(name, "allocate") && i < argc; ++i) {
    void* block =
        shmem_malloc_with_hints(strtoull(argv[i] + 1, NULL, 10), argv[i][0] == 'd' ? SHMEMX_MALLOC_DEVICE : 0);
    if (shmem_my_pe() == 0) puts(block == NULL ? "null" : "block");
    shmem_free(block);
  }
  shmem_finalize();
  return 0;
}
