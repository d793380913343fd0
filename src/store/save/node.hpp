#pragma once

#include <string>
#include <vector>

#include "base/file.hpp"
#include "store/tree/entry.hpp"

namespace headrace::store {

// Something on disk on its way into a snapshot.
struct Node {
  Entry entry;
  // A file whose content so far is only a size, and whose stamp is only its change time.
  bool unread = false;
  bool holds_arrays = false;  // Found out when it is opened.
  const Node* folder = nullptr;
  std::string own_path;  // Kept for folders and the saved paths themselves.
  std::vector<Node> children;

  [[nodiscard]] std::string path() const {
    return own_path.empty() ? join_path(folder->own_path, entry.name) : own_path;
  }

  // The node keeps its name.
  void describe_as(Entry other) {
    other.name = std::move(entry.name);
    entry = std::move(other);
  }

  void leave_unsaved(std::string reason) {
    Entry unsaved;
    unsaved.kind = EntryKind::unsaved;
    unsaved.target = std::move(reason);
    describe_as(std::move(unsaved));
    unread = false;
  }

  // Runs a step that reads this node. Its failure costs only the node, unless it is we who have run out of something.
  template <class Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      if (error.code() == Errc::out_of_memory) throw;
      leave_unsaved(error.code() == Errc::truncated ? kChanged : cause_of(error));
      return false;
    }
  }

  static constexpr const char* kChanged = "changed while it was being read";

 private:
  // Without the path, which belongs to this machine rather than to the snapshot.
  static std::string cause_of(const Error& error) {
    const std::string message = error.what();
    const std::size_t colon = message.rfind(": ");
    return colon == std::string::npos ? message : message.substr(colon + 2);
  }
};

}  // namespace headrace::store
