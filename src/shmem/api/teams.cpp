#include "base/error.hpp"
#include "shmem/api/untyped.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {
namespace {

constexpr int kFailed = 1;

// Null for SHMEM_TEAM_INVALID, which these routines answer rather than refuse.
const Team* find(shmem_team_t team) {
  const Teams& teams = Runtime::get().teams;
  return team == SHMEM_TEAM_INVALID ? nullptr : &teams.team(team);
}

int contexts_in(const shmem_team_config_t* config, long mask) {
  if ((mask & SHMEM_TEAM_NUM_CONTEXTS) == 0) return 0;
  if (config == nullptr) fail(Errc::invalid_argument, "the mask asks for a configuration, and that is a null pointer");
  return config->num_contexts;
}

}  // namespace

int on_team_my_pe(shmem_team_t team) {
  const Team* found = find(team);
  return found == nullptr ? -1 : found->rank;
}

int on_team_n_pes(shmem_team_t team) {
  const Team* found = find(team);
  return found == nullptr ? -1 : static_cast<int>(found->members.size());
}

int on_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t* config) {
  const Team* found = find(team);
  if (found == nullptr || (config_mask & ~SHMEM_TEAM_NUM_CONTEXTS) != 0) return kFailed;
  if (config_mask == 0) return 0;
  if (config == nullptr) return kFailed;
  config->num_contexts = found->contexts;
  return 0;
}

int on_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team) {
  if (src_pe >= on_team_n_pes(src_team) || src_pe < 0 || dest_team == SHMEM_TEAM_INVALID) return -1;
  return find(dest_team)->rank_of(find(src_team)->members[src_pe].pe);
}

int on_team_split_strided(shmem_team_t parent_team, int start, int stride, int size, const shmem_team_config_t* config,
                          long config_mask, shmem_team_t* new_team) {
  const int pes = on_team_n_pes(parent_team);
  *new_team = SHMEM_TEAM_INVALID;
  const std::int64_t last = start + std::int64_t{stride} * (size - 1L);
  if (size < 1 || start < 0 || start >= pes || last < 0 || last >= pes || (stride == 0 && size > 1)) return kFailed;
  const auto made = Runtime::get().teams.split(parent_team, {start, stride, size}, contexts_in(config, config_mask));
  *new_team = made.value_or(SHMEM_TEAM_INVALID);
  return made ? 0 : kFailed;
}

int on_team_split_2d(shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config, long xaxis_mask,
                     shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config, long yaxis_mask,
                     shmem_team_t* yaxis_team) {
  const int pes = on_team_n_pes(parent_team);
  *xaxis_team = *yaxis_team = SHMEM_TEAM_INVALID;
  if (pes < 1 || xrange < 1) return kFailed;
  Teams& teams = Runtime::get().teams;
  const int width = std::min(xrange, pes);
  const int x = on_team_my_pe(parent_team) % width;
  const int first = on_team_my_pe(parent_team) - x;
  const auto row =
      teams.split(parent_team, {first, 1, std::min(width, pes - first)}, contexts_in(xaxis_config, xaxis_mask));
  if (!row) return kFailed;
  const auto column =
      teams.split(parent_team, {x, width, (pes - x - 1) / width + 1}, contexts_in(yaxis_config, yaxis_mask));
  if (!column) {
    teams.destroy(*row);
    return kFailed;
  }
  *xaxis_team = *row;
  *yaxis_team = *column;
  return 0;
}

void on_team_destroy(shmem_team_t team) {
  if (find(team) != nullptr) Runtime::get().teams.destroy(team);
}

int on_ctx_create(long options, shmem_ctx_t* ctx) { return on_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx); }

// The options are promises, of which we need none.
int on_team_create_ctx(shmem_team_t team, long /*options*/, shmem_ctx_t* ctx) {
  *ctx = find(team) == nullptr ? SHMEM_CTX_INVALID : Runtime::get().teams.create_context(team);
  return *ctx == SHMEM_CTX_INVALID ? kFailed : 0;
}

void on_ctx_destroy(shmem_ctx_t ctx) {
  Teams& teams = Runtime::get().teams;
  if (ctx != SHMEM_CTX_INVALID) teams.destroy_context(ctx);
}

int on_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team) {
  const Teams& teams = Runtime::get().teams;
  *team = ctx == SHMEM_CTX_INVALID ? SHMEM_TEAM_INVALID : teams.team_of(ctx).handle;
  return ctx == SHMEM_CTX_INVALID ? kFailed : 0;
}

}  // namespace headrace::shmem::api
