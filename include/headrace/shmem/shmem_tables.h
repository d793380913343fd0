/* The types and the operations from which the functions of <shmem.h> are made. No macro here is for programs to use. */
#ifndef HEADRACE_SHMEM_TABLES_H
#define HEADRACE_SHMEM_TABLES_H

/* C++ has these only as an extension, of which a pedantic compiler would warn at every use. */
__extension__ typedef float _Complex headrace_shmem_complexf;  /* NOLINT(modernize-use-using) */
__extension__ typedef double _Complex headrace_shmem_complexd; /* NOLINT(modernize-use-using) */
#pragma GCC system_header

/* clang-format off */

/* Each list calls X(F, name, type). Names start with "_", to be safe from a program's macros, such as `g`. */
#define HEADRACE_SHMEM_NARROW_SIGNED(X, F)   X(F, _char, char) X(F, _schar, signed char) X(F, _short, short)
#define HEADRACE_SHMEM_NARROW_UNSIGNED(X, F) X(F, _uchar, unsigned char) X(F, _ushort, unsigned short)
#define HEADRACE_SHMEM_SIGNED(X, F)          X(F, _int, int) X(F, _long, long) X(F, _longlong, long long)
#define HEADRACE_SHMEM_UNSIGNED(X, F)        X(F, _uint, unsigned) X(F, _ulong, unsigned long) \
                                             X(F, _ulonglong, unsigned long long)
#define HEADRACE_SHMEM_REAL(X, F)            X(F, _float, float) X(F, _double, double)
#define HEADRACE_SHMEM_LONG_DOUBLE(X, F)     X(F, _longdouble, long double)
#define HEADRACE_SHMEM_COMPLEX(X, F)         X(F, _complexf, headrace_shmem_complexf) X(F, _complexd, headrace_shmem_complexd)
#define HEADRACE_SHMEM_SHORT(X, F)           X(F, _short, short)
#define HEADRACE_SHMEM_USHORT(X, F)          X(F, _ushort, unsigned short)
/* Other names for the types above. */
#define HEADRACE_SHMEM_INT_8_16(X, F)        X(F, _int8, int8_t) X(F, _int16, int16_t)
#define HEADRACE_SHMEM_UINT_8_16(X, F)       X(F, _uint8, uint8_t) X(F, _uint16, uint16_t)
#define HEADRACE_SHMEM_INT_32_64(X, F)       X(F, _int32, int32_t) X(F, _int64, int64_t)
#define HEADRACE_SHMEM_UINT_32_64(X, F)      X(F, _uint32, uint32_t) X(F, _uint64, uint64_t)
#define HEADRACE_SHMEM_SIZE(X, F)            X(F, _size, size_t)
#define HEADRACE_SHMEM_PTRDIFF(X, F)         X(F, _ptrdiff, ptrdiff_t)

/* The specification's tables. Those named DISTINCT have each type once, as overloads and _Generic need. */
#define HEADRACE_SHMEM_DISTINCT_AMO(X, F) HEADRACE_SHMEM_SIGNED(X, F) HEADRACE_SHMEM_UNSIGNED(X, F)
#define HEADRACE_SHMEM_AMO(X, F) HEADRACE_SHMEM_DISTINCT_AMO(X, F) \
  HEADRACE_SHMEM_INT_32_64(X, F) HEADRACE_SHMEM_UINT_32_64(X, F) HEADRACE_SHMEM_SIZE(X, F) HEADRACE_SHMEM_PTRDIFF(X, F)
#define HEADRACE_SHMEM_DISTINCT_EXTENDED_AMO(X, F) HEADRACE_SHMEM_DISTINCT_AMO(X, F) HEADRACE_SHMEM_REAL(X, F)
#define HEADRACE_SHMEM_EXTENDED_AMO(X, F) HEADRACE_SHMEM_AMO(X, F) HEADRACE_SHMEM_REAL(X, F)
#define HEADRACE_SHMEM_DISTINCT_BITWISE_AMO(X, F) HEADRACE_SHMEM_UNSIGNED(X, F) HEADRACE_SHMEM_INT_32_64(X, F)
#define HEADRACE_SHMEM_BITWISE_AMO(X, F) HEADRACE_SHMEM_DISTINCT_BITWISE_AMO(X, F) HEADRACE_SHMEM_UINT_32_64(X, F)
#define HEADRACE_SHMEM_DISTINCT_WAIT(X, F) HEADRACE_SHMEM_DISTINCT_AMO(X, F) \
  HEADRACE_SHMEM_SHORT(X, F) HEADRACE_SHMEM_USHORT(X, F)
#define HEADRACE_SHMEM_WAIT(X, F) HEADRACE_SHMEM_AMO(X, F) HEADRACE_SHMEM_SHORT(X, F) HEADRACE_SHMEM_USHORT(X, F)
#define HEADRACE_SHMEM_DISTINCT_RMA(X, F) HEADRACE_SHMEM_DISTINCT_EXTENDED_AMO(X, F) \
  HEADRACE_SHMEM_NARROW_SIGNED(X, F) HEADRACE_SHMEM_NARROW_UNSIGNED(X, F) HEADRACE_SHMEM_LONG_DOUBLE(X, F)
#define HEADRACE_SHMEM_RMA(X, F) HEADRACE_SHMEM_EXTENDED_AMO(X, F) \
  HEADRACE_SHMEM_NARROW_SIGNED(X, F) HEADRACE_SHMEM_NARROW_UNSIGNED(X, F) HEADRACE_SHMEM_LONG_DOUBLE(X, F) \
  HEADRACE_SHMEM_INT_8_16(X, F) HEADRACE_SHMEM_UINT_8_16(X, F)
#define HEADRACE_SHMEM_DISTINCT_BITWISE(X, F) HEADRACE_SHMEM_DISTINCT_BITWISE_AMO(X, F) \
  HEADRACE_SHMEM_NARROW_UNSIGNED(X, F) HEADRACE_SHMEM_INT_8_16(X, F)
#define HEADRACE_SHMEM_BITWISE(X, F) HEADRACE_SHMEM_DISTINCT_BITWISE(X, F) \
  HEADRACE_SHMEM_UINT_8_16(X, F) HEADRACE_SHMEM_UINT_32_64(X, F) HEADRACE_SHMEM_SIZE(X, F)
#define HEADRACE_SHMEM_DISTINCT_ARITHMETIC(X, F) HEADRACE_SHMEM_DISTINCT_RMA(X, F) HEADRACE_SHMEM_COMPLEX(X, F)
#define HEADRACE_SHMEM_ARITHMETIC(X, F) HEADRACE_SHMEM_RMA(X, F) HEADRACE_SHMEM_COMPLEX(X, F)
/* The types of the deprecated functions. */
#define HEADRACE_SHMEM_OLD_WAIT(X, F) HEADRACE_SHMEM_SIGNED(X, F) HEADRACE_SHMEM_SHORT(X, F)
#define HEADRACE_SHMEM_OLD_BITWISE(X, F) HEADRACE_SHMEM_OLD_WAIT(X, F) \
  HEADRACE_SHMEM_NARROW_UNSIGNED(X, F) HEADRACE_SHMEM_UNSIGNED(X, F)
#define HEADRACE_SHMEM_OLD_ORDERED(X, F) HEADRACE_SHMEM_OLD_BITWISE(X, F) \
  HEADRACE_SHMEM_REAL(X, F) HEADRACE_SHMEM_LONG_DOUBLE(X, F)
#define HEADRACE_SHMEM_OLD_ARITHMETIC(X, F) HEADRACE_SHMEM_OLD_ORDERED(X, F) HEADRACE_SHMEM_COMPLEX(X, F)

/* Each list of operations calls F(result, name after "shmem", operation, element, (arguments), parameters...). */
#define HEADRACE_SHMEM_COPY(F, NAME, OP, E, T) \
  F(void, NAME, OP, E, (dest, source, nelems, pe), T* dest, const T* source, size_t nelems, int pe)
#define HEADRACE_SHMEM_SIGNALLED_COPY(F, NAME, OP, E, T) \
  F(void, NAME, OP, E, (dest, source, nelems, sig_addr, signal, sig_op, pe), \
    T* dest, const T* source, size_t nelems, uint64_t* sig_addr, uint64_t signal, int sig_op, int pe)
#define HEADRACE_SHMEM_STRIDED_COPY(F, NAME, OP, E, T) \
  F(void, NAME, OP, E, (dest, source, dst, sst, nelems, pe), \
    T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe)
#define HEADRACE_SHMEM_READ(F, NAME, OP, T) F(T, NAME, OP, T, (source, pe), const T* source, int pe)
#define HEADRACE_SHMEM_UPDATE(F, R, NAME, OP, T) F(R, NAME, OP, T, (dest, value, pe), T* dest, T value, int pe)
#define HEADRACE_SHMEM_UPDATE_NBI(F, NAME, OP, T) \
  F(void, NAME, OP, T, (fetch, dest, value, pe), T* fetch, T* dest, T value, int pe)

#define HEADRACE_SHMEM_TRANSFERS(F, N, T) \
  HEADRACE_SHMEM_COPY(F, N##_put, _put, T, T) \
  HEADRACE_SHMEM_COPY(F, N##_get, _get, T, T) \
  HEADRACE_SHMEM_COPY(F, N##_put_nbi, _put_nbi, T, T) \
  HEADRACE_SHMEM_COPY(F, N##_get_nbi, _get_nbi, T, T) \
  HEADRACE_SHMEM_SIGNALLED_COPY(F, N##_put_signal, _put_signal, T, T) \
  HEADRACE_SHMEM_SIGNALLED_COPY(F, N##_put_signal_nbi, _put_signal_nbi, T, T) \
  HEADRACE_SHMEM_STRIDED_COPY(F, N##_iput, _iput, T, T) \
  HEADRACE_SHMEM_STRIDED_COPY(F, N##_iget, _iget, T, T) \
  HEADRACE_SHMEM_UPDATE(F, void, N##_p, _p, T) \
  HEADRACE_SHMEM_READ(F, N##_g, _g, T)
#define HEADRACE_SHMEM_UNTYPED_TRANSFERS(F, S, E) \
  HEADRACE_SHMEM_COPY(F, _put##S, _put, E, void) \
  HEADRACE_SHMEM_COPY(F, _get##S, _get, E, void) \
  HEADRACE_SHMEM_COPY(F, _put##S##_nbi, _put_nbi, E, void) \
  HEADRACE_SHMEM_COPY(F, _get##S##_nbi, _get_nbi, E, void) \
  HEADRACE_SHMEM_SIGNALLED_COPY(F, _put##S##_signal, _put_signal, E, void) \
  HEADRACE_SHMEM_SIGNALLED_COPY(F, _put##S##_signal_nbi, _put_signal_nbi, E, void)
#define HEADRACE_SHMEM_SIZED_TRANSFERS(F, S) \
  HEADRACE_SHMEM_UNTYPED_TRANSFERS(F, S, char[S / 8]) \
  HEADRACE_SHMEM_STRIDED_COPY(F, _iput##S, _iput, char[S / 8], void) \
  HEADRACE_SHMEM_STRIDED_COPY(F, _iget##S, _iget, char[S / 8], void)

#define HEADRACE_SHMEM_EXCHANGES(F, N, T) \
  HEADRACE_SHMEM_READ(F, N##_atomic_fetch, _atomic_fetch, T) \
  F(void, N##_atomic_fetch_nbi, _atomic_fetch_nbi, T, (fetch, source, pe), T* fetch, const T* source, int pe) \
  HEADRACE_SHMEM_UPDATE(F, void, N##_atomic_set, _atomic_set, T) \
  HEADRACE_SHMEM_UPDATE(F, T, N##_atomic_swap, _atomic_swap, T) \
  HEADRACE_SHMEM_UPDATE_NBI(F, N##_atomic_swap_nbi, _atomic_swap_nbi, T)
#define HEADRACE_SHMEM_UPDATES(F, N, T, OP) \
  HEADRACE_SHMEM_UPDATE(F, void, N##_atomic##OP, _atomic##OP, T) \
  HEADRACE_SHMEM_UPDATE(F, T, N##_atomic_fetch##OP, _atomic_fetch##OP, T) \
  HEADRACE_SHMEM_UPDATE_NBI(F, N##_atomic_fetch##OP##_nbi, _atomic_fetch##OP##_nbi, T)
#define HEADRACE_SHMEM_COUNTS(F, N, T) \
  HEADRACE_SHMEM_UPDATES(F, N, T, _add) \
  F(void, N##_atomic_inc, _atomic_inc, T, (dest, pe), T* dest, int pe) \
  F(T, N##_atomic_fetch_inc, _atomic_fetch_inc, T, (dest, pe), T* dest, int pe) \
  F(void, N##_atomic_fetch_inc_nbi, _atomic_fetch_inc_nbi, T, (fetch, dest, pe), T* fetch, T* dest, int pe) \
  F(T, N##_atomic_compare_swap, _atomic_compare_swap, T, (dest, cond, value, pe), T* dest, T cond, T value, int pe) \
  F(void, N##_atomic_compare_swap_nbi, _atomic_compare_swap_nbi, T, (fetch, dest, cond, value, pe), \
    T* fetch, T* dest, T cond, T value, int pe)
#define HEADRACE_SHMEM_MASKS(F, N, T) \
  HEADRACE_SHMEM_UPDATES(F, N, T, _and) HEADRACE_SHMEM_UPDATES(F, N, T, _or) HEADRACE_SHMEM_UPDATES(F, N, T, _xor)

#define HEADRACE_SHMEM_WAITS(F, N, T) \
  F(void, N##_wait_until, _wait_until, T, (ivar, cmp, cmp_value), T* ivar, int cmp, T cmp_value) \
  F(int, N##_test, _test, T, (ivar, cmp, cmp_value), T* ivar, int cmp, T cmp_value)
#define HEADRACE_SHMEM_WAIT_FOR_SET(F, R, N, OP, T) \
  F(R, N##OP, OP, T, (ivars, nelems, status, cmp, cmp_value), \
    T* ivars, size_t nelems, const int* status, int cmp, T cmp_value) \
  F(R, N##OP##_vector, OP##_vector, T, (ivars, nelems, status, cmp, cmp_values), \
    T* ivars, size_t nelems, const int* status, int cmp, const T* cmp_values)
#define HEADRACE_SHMEM_WAIT_FOR_SOME(F, N, OP, T) \
  F(size_t, N##OP, OP, T, (ivars, nelems, indices, status, cmp, cmp_value), \
    T* ivars, size_t nelems, size_t* indices, const int* status, int cmp, T cmp_value) \
  F(size_t, N##OP##_vector, OP##_vector, T, (ivars, nelems, indices, status, cmp, cmp_values), \
    T* ivars, size_t nelems, size_t* indices, const int* status, int cmp, const T* cmp_values)
#define HEADRACE_SHMEM_SET_WAITS(F, N, T) \
  HEADRACE_SHMEM_WAIT_FOR_SET(F, void, N, _wait_until_all, T) \
  HEADRACE_SHMEM_WAIT_FOR_SET(F, size_t, N, _wait_until_any, T) \
  HEADRACE_SHMEM_WAIT_FOR_SOME(F, N, _wait_until_some, T) \
  HEADRACE_SHMEM_WAIT_FOR_SET(F, int, N, _test_all, T) \
  HEADRACE_SHMEM_WAIT_FOR_SET(F, size_t, N, _test_any, T) \
  HEADRACE_SHMEM_WAIT_FOR_SOME(F, N, _test_some, T)

#define HEADRACE_SHMEM_COLLECTIVE(F, NAME, OP, E, T) \
  F(int, NAME, OP, E, (team, dest, source, nelems), shmem_team_t team, T* dest, const T* source, size_t nelems)
#define HEADRACE_SHMEM_NAMED_COLLECTIVES(F, N, S, E, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_collect##S, _collect, E, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_fcollect##S, _fcollect, E, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_alltoall##S, _alltoall, E, T) \
  F(int, N##_alltoalls##S, _alltoalls, E, (team, dest, source, dst, sst, nelems), \
    shmem_team_t team, T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems) \
  F(int, N##_broadcast##S, _broadcast, E, (team, dest, source, nelems, PE_root), \
    shmem_team_t team, T* dest, const T* source, size_t nelems, int PE_root)
#define HEADRACE_SHMEM_COLLECTIVES(F, N, T) HEADRACE_SHMEM_NAMED_COLLECTIVES(F, N, , T, T)
#define HEADRACE_SHMEM_BITWISE_REDUCTIONS(F, N, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_and_reduce, _and_reduce, T, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_or_reduce, _or_reduce, T, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_xor_reduce, _xor_reduce, T, T)
#define HEADRACE_SHMEM_ORDERED_REDUCTIONS(F, N, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_max_reduce, _max_reduce, T, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_min_reduce, _min_reduce, T, T)
#define HEADRACE_SHMEM_ARITHMETIC_REDUCTIONS(F, N, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_sum_reduce, _sum_reduce, T, T) \
  HEADRACE_SHMEM_COLLECTIVE(F, N##_prod_reduce, _prod_reduce, T, T)

/* The operations that have no type. shmem_team_ptr comes from OpenSHMEM 1.6. */
#define HEADRACE_SHMEM_PLAIN(F, R, OP, ARGUMENTS, ...) F(R, OP, OP, void, ARGUMENTS, __VA_ARGS__)
#define HEADRACE_SHMEM_UNTYPED(F) \
  HEADRACE_SHMEM_PLAIN(F, void, _init, (), void) \
  HEADRACE_SHMEM_PLAIN(F, int, _init_thread, (requested, provided), int requested, int* provided) \
  HEADRACE_SHMEM_PLAIN(F, void, _query_thread, (provided), int* provided) \
  HEADRACE_SHMEM_PLAIN(F, void, _finalize, (), void) \
  HEADRACE_SHMEM_PLAIN(F, int, _my_pe, (), void) \
  HEADRACE_SHMEM_PLAIN(F, int, _n_pes, (), void) \
  HEADRACE_SHMEM_PLAIN(F, int, _pe_accessible, (pe), int pe) \
  HEADRACE_SHMEM_PLAIN(F, int, _addr_accessible, (addr, pe), const void* addr, int pe) \
  HEADRACE_SHMEM_PLAIN(F, void*, _ptr, (dest, pe), const void* dest, int pe) \
  HEADRACE_SHMEM_PLAIN(F, void*, _team_ptr, (team, dest, pe), shmem_team_t team, const void* dest, int pe) \
  HEADRACE_SHMEM_PLAIN(F, void, _info_get_version, (major, minor), int* major, int* minor) \
  HEADRACE_SHMEM_PLAIN(F, void, _info_get_name, (name), char* name) \
  HEADRACE_SHMEM_PLAIN(F, void*, _malloc, (size), size_t size) \
  HEADRACE_SHMEM_PLAIN(F, void*, _malloc_with_hints, (size, hints), size_t size, long hints) \
  HEADRACE_SHMEM_PLAIN(F, void*, _calloc, (count, size), size_t count, size_t size) \
  HEADRACE_SHMEM_PLAIN(F, void*, _align, (alignment, size), size_t alignment, size_t size) \
  HEADRACE_SHMEM_PLAIN(F, void*, _realloc, (ptr, size), void* ptr, size_t size) \
  HEADRACE_SHMEM_PLAIN(F, void, _free, (ptr), void* ptr) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_my_pe, (team), shmem_team_t team) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_n_pes, (team), shmem_team_t team) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_get_config, (team, config_mask, config), \
    shmem_team_t team, long config_mask, shmem_team_config_t* config) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_translate_pe, (src_team, src_pe, dest_team), \
    shmem_team_t src_team, int src_pe, shmem_team_t dest_team) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_split_strided, (parent_team, start, stride, size, config, config_mask, new_team), \
    shmem_team_t parent_team, int start, int stride, int size, const shmem_team_config_t* config, long config_mask, \
    shmem_team_t* new_team) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_split_2d, \
    (parent_team, xrange, xaxis_config, xaxis_mask, xaxis_team, yaxis_config, yaxis_mask, yaxis_team), \
    shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config, long xaxis_mask, \
    shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config, long yaxis_mask, shmem_team_t* yaxis_team) \
  HEADRACE_SHMEM_PLAIN(F, void, _team_destroy, (team), shmem_team_t team) \
  HEADRACE_SHMEM_PLAIN(F, int, _ctx_create, (options, ctx), long options, shmem_ctx_t* ctx) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_create_ctx, (team, options, ctx), shmem_team_t team, long options, shmem_ctx_t* ctx) \
  HEADRACE_SHMEM_PLAIN(F, void, _ctx_destroy, (ctx), shmem_ctx_t ctx) \
  HEADRACE_SHMEM_PLAIN(F, int, _ctx_get_team, (ctx, team), shmem_ctx_t ctx, shmem_team_t* team) \
  HEADRACE_SHMEM_PLAIN(F, void, _fence, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _ctx_fence, (ctx), shmem_ctx_t ctx) \
  HEADRACE_SHMEM_PLAIN(F, void, _quiet, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _ctx_quiet, (ctx), shmem_ctx_t ctx) \
  HEADRACE_SHMEM_PLAIN(F, void, _barrier_all, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _sync_all, (), void) \
  HEADRACE_SHMEM_PLAIN(F, int, _team_sync, (team), shmem_team_t team) \
  HEADRACE_SHMEM_PLAIN(F, uint64_t, _signal_fetch, (sig_addr), const uint64_t* sig_addr) \
  HEADRACE_SHMEM_PLAIN(F, uint64_t, _signal_wait_until, (sig_addr, cmp, cmp_value), \
    uint64_t* sig_addr, int cmp, uint64_t cmp_value) \
  HEADRACE_SHMEM_PLAIN(F, void, _set_lock, (lock), long* lock) \
  HEADRACE_SHMEM_PLAIN(F, int, _test_lock, (lock), long* lock) \
  HEADRACE_SHMEM_PLAIN(F, void, _clear_lock, (lock), long* lock)

/* The deprecated operations. */
#define HEADRACE_SHMEM_OLD_EXCHANGES(F, N, T) \
  HEADRACE_SHMEM_READ(F, N##_fetch, _atomic_fetch, T) \
  HEADRACE_SHMEM_UPDATE(F, void, N##_set, _atomic_set, T) \
  HEADRACE_SHMEM_UPDATE(F, T, N##_swap, _atomic_swap, T)
#define HEADRACE_SHMEM_OLD_COUNTS(F, N, T) \
  HEADRACE_SHMEM_UPDATE(F, void, N##_add, _atomic_add, T) \
  HEADRACE_SHMEM_UPDATE(F, T, N##_fadd, _atomic_fetch_add, T) \
  F(void, N##_inc, _atomic_inc, T, (dest, pe), T* dest, int pe) \
  F(T, N##_finc, _atomic_fetch_inc, T, (dest, pe), T* dest, int pe) \
  F(T, N##_cswap, _atomic_compare_swap, T, (dest, cond, value, pe), T* dest, T cond, T value, int pe)
#define HEADRACE_SHMEM_OLD_WAITS(F, N, T) F(void, N##_wait, _wait, T, (ivar, cmp_value), T* ivar, T cmp_value)
#define HEADRACE_SHMEM_SET_ARGUMENTS PE_start, logPE_stride, PE_size
#define HEADRACE_SHMEM_SET_PARAMETERS int PE_start, int logPE_stride, int PE_size
#define HEADRACE_SHMEM_SET_COLLECTIVE(F, NAME, OP, E) \
  F(void, NAME, OP, E, (dest, source, nelems, HEADRACE_SHMEM_SET_ARGUMENTS, pSync), \
    void* dest, const void* source, size_t nelems, HEADRACE_SHMEM_SET_PARAMETERS, long* pSync)
#define HEADRACE_SHMEM_SET_COLLECTIVES(F, S) \
  HEADRACE_SHMEM_SET_COLLECTIVE(F, _collect##S, _collect, char[S / 8]) \
  HEADRACE_SHMEM_SET_COLLECTIVE(F, _fcollect##S, _fcollect, char[S / 8]) \
  HEADRACE_SHMEM_SET_COLLECTIVE(F, _alltoall##S, _alltoall, char[S / 8]) \
  F(void, _alltoalls##S, _alltoalls, char[S / 8], (dest, source, dst, sst, nelems, HEADRACE_SHMEM_SET_ARGUMENTS, pSync), \
    void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, HEADRACE_SHMEM_SET_PARAMETERS, \
    long* pSync) \
  F(void, _broadcast##S, _broadcast, char[S / 8], (dest, source, nelems, PE_root, HEADRACE_SHMEM_SET_ARGUMENTS, pSync), \
    void* dest, const void* source, size_t nelems, int PE_root, HEADRACE_SHMEM_SET_PARAMETERS, long* pSync)
#define HEADRACE_SHMEM_TO_ALL(F, N, OP, T) \
  F(void, N##OP, OP, T, (dest, source, nreduce, HEADRACE_SHMEM_SET_ARGUMENTS, pWrk, pSync), \
    T* dest, const T* source, int nreduce, HEADRACE_SHMEM_SET_PARAMETERS, T* pWrk, long* pSync)
#define HEADRACE_SHMEM_BITWISE_TO_ALL(F, N, T) \
  HEADRACE_SHMEM_TO_ALL(F, N, _and_to_all, T) HEADRACE_SHMEM_TO_ALL(F, N, _or_to_all, T) \
  HEADRACE_SHMEM_TO_ALL(F, N, _xor_to_all, T)
#define HEADRACE_SHMEM_ORDERED_TO_ALL(F, N, T) \
  HEADRACE_SHMEM_TO_ALL(F, N, _max_to_all, T) HEADRACE_SHMEM_TO_ALL(F, N, _min_to_all, T)
#define HEADRACE_SHMEM_ARITHMETIC_TO_ALL(F, N, T) \
  HEADRACE_SHMEM_TO_ALL(F, N, _sum_to_all, T) HEADRACE_SHMEM_TO_ALL(F, N, _prod_to_all, T)
#define HEADRACE_SHMEM_OLD_UNTYPED(F) \
  HEADRACE_SHMEM_PLAIN(F, void, _barrier, (HEADRACE_SHMEM_SET_ARGUMENTS, pSync), \
    HEADRACE_SHMEM_SET_PARAMETERS, long* pSync) \
  HEADRACE_SHMEM_PLAIN(F, void, _sync, (HEADRACE_SHMEM_SET_ARGUMENTS, pSync), HEADRACE_SHMEM_SET_PARAMETERS, long* pSync) \
  HEADRACE_SHMEM_PLAIN(F, void, _clear_cache_inv, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _set_cache_inv, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _udcflush, (), void) \
  HEADRACE_SHMEM_PLAIN(F, void, _clear_cache_line_inv, (dest), void* dest) \
  HEADRACE_SHMEM_PLAIN(F, void, _set_cache_line_inv, (dest), void* dest) \
  HEADRACE_SHMEM_PLAIN(F, void, _udcflush_line, (dest), void* dest)
/* These take a long where the generic forms of the same names do not exist. */
#define HEADRACE_SHMEM_OLD_LONG(F) \
  HEADRACE_SHMEM_OLD_WAITS(F, , long) \
  F(void, _wait_until, _wait_until, long, (ivar, cmp, cmp_value), long* ivar, int cmp, long cmp_value) \
  HEADRACE_SHMEM_UPDATE(F, long, _swap, _atomic_swap, long)

/* Every function: those that also have a shmem_ctx_ form, and the rest. */
#define HEADRACE_SHMEM_WITH_CONTEXT(F) \
  HEADRACE_SHMEM_RMA(HEADRACE_SHMEM_TRANSFERS, F) \
  HEADRACE_SHMEM_UNTYPED_TRANSFERS(F, mem, char) \
  HEADRACE_SHMEM_SIZED_TRANSFERS(F, 8) HEADRACE_SHMEM_SIZED_TRANSFERS(F, 16) HEADRACE_SHMEM_SIZED_TRANSFERS(F, 32) \
  HEADRACE_SHMEM_SIZED_TRANSFERS(F, 64) HEADRACE_SHMEM_SIZED_TRANSFERS(F, 128) \
  HEADRACE_SHMEM_EXTENDED_AMO(HEADRACE_SHMEM_EXCHANGES, F) \
  HEADRACE_SHMEM_AMO(HEADRACE_SHMEM_COUNTS, F) \
  HEADRACE_SHMEM_BITWISE_AMO(HEADRACE_SHMEM_MASKS, F)
#define HEADRACE_SHMEM_WITHOUT_CONTEXT(F) HEADRACE_SHMEM_UNTYPED(F) HEADRACE_SHMEM_OLD_UNTYPED(F) HEADRACE_SHMEM_TYPED(F)
#define HEADRACE_SHMEM_TYPED(F) \
  HEADRACE_SHMEM_WAIT(HEADRACE_SHMEM_WAITS, F) \
  HEADRACE_SHMEM_WAIT(HEADRACE_SHMEM_SET_WAITS, F) \
  HEADRACE_SHMEM_RMA(HEADRACE_SHMEM_COLLECTIVES, F) \
  HEADRACE_SHMEM_NAMED_COLLECTIVES(F, , mem, char, void) \
  HEADRACE_SHMEM_BITWISE(HEADRACE_SHMEM_BITWISE_REDUCTIONS, F) \
  HEADRACE_SHMEM_RMA(HEADRACE_SHMEM_ORDERED_REDUCTIONS, F) \
  HEADRACE_SHMEM_ARITHMETIC(HEADRACE_SHMEM_ARITHMETIC_REDUCTIONS, F) \
  HEADRACE_SHMEM_EXTENDED_AMO(HEADRACE_SHMEM_OLD_EXCHANGES, F) \
  HEADRACE_SHMEM_AMO(HEADRACE_SHMEM_OLD_COUNTS, F) \
  HEADRACE_SHMEM_OLD_WAIT(HEADRACE_SHMEM_OLD_WAITS, F) \
  HEADRACE_SHMEM_SET_COLLECTIVES(F, 32) HEADRACE_SHMEM_SET_COLLECTIVES(F, 64) \
  HEADRACE_SHMEM_OLD_BITWISE(HEADRACE_SHMEM_BITWISE_TO_ALL, F) \
  HEADRACE_SHMEM_OLD_ORDERED(HEADRACE_SHMEM_ORDERED_TO_ALL, F) \
  HEADRACE_SHMEM_OLD_ARITHMETIC(HEADRACE_SHMEM_ARITHMETIC_TO_ALL, F)

#define HEADRACE_SHMEM_UNPACK(...) __VA_ARGS__
#define HEADRACE_SHMEM_DECLARE(R, NAME, OP, E, ARGUMENTS, ...) R shmem##NAME(__VA_ARGS__);
#define HEADRACE_SHMEM_DECLARE_BOTH(R, NAME, OP, E, ARGUMENTS, ...) \
  R shmem##NAME(__VA_ARGS__); R shmem_ctx##NAME(shmem_ctx_t ctx, __VA_ARGS__);

/* clang-format on */
#endif
