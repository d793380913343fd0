#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>

#include "flow/graph/node.hpp"

namespace headrace::flow {

// What a server holds for one client between its runs, within limits that leave room for the others.
class Holdings {
 public:
  explicit Holdings(std::uint64_t most_bytes);

  // Null if this client has no such array.
  [[nodiscard]] NodePtr find(std::uint64_t number) const;
  // Throws Errc::no_space if running the nodes would keep too much. An input counts for nothing, since its tiles can be
  // dropped.
  void check_room(std::span<const NodePtr> nodes) const;
  // False if it has it already.
  bool add(const NodePtr& kept);
  void forget(std::uint64_t number);

  // The one descriptor that it holds for that file. Throws for a pipe or a device, which could hold a run up for ever.
  std::shared_ptr<const PosixFile> hold(const PosixFile& file, const std::string& name);

 private:
  const std::uint64_t most_bytes_;
  std::size_t most_files_;
  std::map<std::uint64_t, NodePtr> kept_;
  std::map<std::tuple<dev_t, ino_t, int>, std::weak_ptr<const PosixFile>> files_;
};

}  // namespace headrace::flow
