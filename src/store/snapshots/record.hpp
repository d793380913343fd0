#pragma once

#include "headrace/store.hpp"
#include "store/tree/chunk_list.hpp"

namespace headrace::store {

struct Record {
  SnapshotInfo info;
  Ref root;  // A folder that holds the saved paths, or the arrays.
};

Bytes encode_record(const Record& record);
Record decode_record(ByteView sealed, std::string_view path);

}  // namespace headrace::store
