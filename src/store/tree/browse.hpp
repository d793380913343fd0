#pragma once

#include <functional>
#include <string>

#include "store/tree/entry.hpp"

namespace headrace::store {

// Visits every entry below a folder, each before what it holds.
void walk_tree(const GetChunk& get, const Ref& folder,
               const std::function<void(const std::string& path, const Entry&)>& visit);

// Visits every chunk that a folder needs, its own included, each before those that it names.
void walk_chunks(const GetChunk& get, const Ref& folder, const std::function<void(const Ref&)>& visit);

// Reads only the folders that differ.
void diff_trees(const GetChunk& get, const Ref& from, const Ref& to, const std::function<void(const Change&)>& report);

}  // namespace headrace::store
