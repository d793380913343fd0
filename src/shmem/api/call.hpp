#pragma once

#include "headrace/shmem/shmem.h"

// For each operation in the tables of <shmem.h> there is a function api::on_OPERATION. It takes the program's
// arguments, after a Call if the operation has an element type, and throws what is wrong with them.
namespace headrace::shmem::api {

template <class Element>
struct Call {
  shmem_ctx_t context;
};

}  // namespace headrace::shmem::api
