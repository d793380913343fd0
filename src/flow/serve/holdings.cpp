#include "flow/serve/holdings.hpp"

#include <sys/resource.h>

#include "base/error.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {

Holdings::Holdings(std::uint64_t most_bytes) : most_bytes_(most_bytes) {
  rlimit limit{1024, 1024};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  most_files_ = limit.rlim_cur / 4;
}

NodePtr Holdings::find(std::uint64_t number) const {
  const auto found = kept_.find(number);
  return found != kept_.end() ? found->second : nullptr;
}

void Holdings::check_room(std::span<const NodePtr> nodes) const {
  double more = 0;
  for (const NodePtr& node : nodes) {
    if (node->as<Keep>() != nullptr && node->is_alias() && node->inputs.front()->as<Source>() == nullptr)
      more += node->bytes();
  }
  if (more == 0) return;
  double all = more;
  for (const auto& [number, node] : kept_) all += node->as<Keep>()->kept->origin ? 0 : node->bytes();
  if (all <= most_bytes_) return;
  fail(Errc::no_space, "the server lets each client keep {}, and this one would keep {:.0f} bytes",
       format_size(most_bytes_), all);
}

bool Holdings::add(const NodePtr& kept) { return kept_.emplace(kept->as<Keep>()->kept->number, kept).second; }
void Holdings::forget(std::uint64_t number) { kept_.erase(number); }

std::shared_ptr<const PosixFile> Holdings::hold(const PosixFile& file, const std::string& name) {
  const struct stat status = file.status();
  if (!S_ISREG(status.st_mode)) fail(Errc::invalid_argument, "open {}: it is not an ordinary file", name);
  const std::tuple key(status.st_dev, status.st_ino, ::fcntl(file.fd(), F_GETFL));
  if (const auto known = files_.find(key); known != files_.end()) {
    if (std::shared_ptr<const PosixFile> held = known->second.lock()) return held;
  }
  if (files_.size() >= most_files_) std::erase_if(files_, [](const auto& each) { return each.second.expired(); });
  if (files_.size() >= most_files_)
    fail(Errc::unsupported, "open {}: the server holds up to {} files for each client", name, most_files_);
  auto held = std::make_shared<const PosixFile>(PosixFile::duplicate(file.fd(), name));
  files_[key] = held;
  return held;
}

}  // namespace headrace::flow
