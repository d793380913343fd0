#pragma once

#include "shmem/groups/group.hpp"
#include "shmem/reduction.hpp"

// None of these writes to a member before that member has made the call, and each returns with `dest` complete and
// `source` free. So calls may follow each other with no barrier between them.
namespace headrace::shmem {

void broadcast(const Group& group, void* dest, const void* source, std::uint64_t bytes, int root, bool to_root);
// `bytes` may differ from one member to the next, unless `same_size`.
void collect(const Group& group, void* dest, const void* source, std::uint64_t bytes, bool same_size);
// `whole` lays out one member's arrays, and `block` the part of them that is for one other.
void all_to_all(const Group& group, void* dest, const void* source, const Layout& whole, const Layout& block);
// Every member gets the same bits, and the same again in another run.
void reduce(const Group& group, void* dest, const void* source, std::uint64_t count, const Reduction& reduction);

// Passes `data` from `root` down a binomial tree into every other member's `dest`. Unless it is to
// `await_children`, they have all made the call already.
void pass_down(const Group& group, Place dest, Local data, std::uint64_t bytes, int root, bool await_children);

}  // namespace headrace::shmem
