#include "support/memory_disk.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/sizes.hpp"

namespace headrace::test {
namespace {

constexpr std::uint64_t kBlock = 4096;

std::string parent_of(const std::string& path) { return std::filesystem::path(path).parent_path(); }
std::string name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

}  // namespace

struct MemoryDisk::Node {
  using Children = std::map<std::string, std::shared_ptr<Node>>;

  [[nodiscard]] std::shared_ptr<Node> survivor(Survivors survivors, std::mt19937_64& random) const {
    auto node = std::make_shared<Node>(Node{folder, modified, {}, true});
    if (finished || survivors == Survivors::all) node->bytes = bytes;
    const std::size_t state = survivors == Survivors::synced ? 0
                              : survivors == Survivors::all  ? states.size() - 1
                                                             : random() % states.size();
    for (const auto& [name, child] : states[state]) node->states[0][name] = child->survivor(survivors, random);
    return node;
  }

  [[nodiscard]] const Children& children() const { return states.back(); }

  [[nodiscard]] std::uint64_t blocks() const {
    std::uint64_t count = folder ? 1 : divide_up(bytes.size(), kBlock);
    for (const auto& [name, child] : children()) count += child->blocks();
    return count;
  }

  bool folder = false;
  std::int64_t modified = 0;
  Bytes bytes;
  bool finished = false;
  // As last synced, and after each change since.
  std::vector<Children> states = {{}};
  int readers = 0;
};

struct MemoryDisk::Shared {
  std::mutex mutex;
  std::shared_ptr<Node> root;
  std::int64_t now = 0;
  std::optional<std::uint64_t> most_blocks;
  std::vector<std::shared_ptr<Node>> removed_while_open;
};

class MemoryDisk::MemoryInput final : public Input {
 public:
  MemoryInput(const MemoryDisk& disk, std::string path)
      : disk_(disk),
        shared_(disk.shared_),
        path_(std::move(path)),
        node_(disk.require(path_)),
        size_(node_->bytes.size()) {
    ++node_->readers;
  }
  ~MemoryInput() override {
    const std::lock_guard lock(shared_->mutex);
    --node_->readers;
  }

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> into) const override {
    const auto lock = disk_.begin("read", path_, false);
    if (offset + into.size() > node_->bytes.size()) fail(Errc::truncated, "read {}: it ends early", path_);
    std::copy_n(node_->bytes.data() + offset, into.size(), into.begin());
  }

 private:
  const MemoryDisk& disk_;
  const std::shared_ptr<Shared> shared_;
  std::string path_;
  std::shared_ptr<Node> node_;
  std::uint64_t size_;
};

class MemoryDisk::MemoryOutput final : public Output {
 public:
  MemoryOutput(const MemoryDisk& disk, std::string path)
      : disk_(disk), path_(std::move(path)), node_(disk.require(path_)) {}

  void append(ByteView bytes) override {
    const auto lock = disk_.begin("append", path_, true);
    const std::uint64_t size = node_->bytes.size();
    disk_.require_room(path_, divide_up(size + bytes.size(), kBlock) - divide_up(size, kBlock));
    node_->bytes.insert(node_->bytes.end(), bytes.begin(), bytes.end());
  }
  void finish() override {
    const auto lock = disk_.begin("finish", path_, true);
    node_->finished = true;
  }

 private:
  const MemoryDisk& disk_;
  std::string path_;
  std::shared_ptr<Node> node_;
};

MemoryDisk::MemoryDisk() : shared_(std::make_shared<Shared>()) {}

std::shared_ptr<MemoryDisk> MemoryDisk::handle(Hook hook) const {
  auto disk = std::make_shared<MemoryDisk>();
  disk->shared_ = shared_;
  disk->hook_ = std::move(hook);
  return disk;
}

std::shared_ptr<MemoryDisk> MemoryDisk::copy(Survivors survivors, std::uint64_t seed) const {
  const std::lock_guard lock(shared_->mutex);
  std::mt19937_64 random(seed);
  auto disk = std::make_shared<MemoryDisk>();
  if (shared_->root) disk->shared_->root = shared_->root->survivor(survivors, random);
  disk->shared_->now = shared_->now;
  return disk;
}

void MemoryDisk::pass_time(std::chrono::seconds time) {
  const std::lock_guard lock(shared_->mutex);
  shared_->now += time.count();
}

void MemoryDisk::leave_room(std::uint64_t bytes) {
  const std::lock_guard lock(shared_->mutex);
  shared_->most_blocks = shared_->root->blocks() + bytes / kBlock;
}

void MemoryDisk::require_room(const std::string& path, std::uint64_t blocks) const {
  if (!shared_->most_blocks) return;
  for (const auto& node : shared_->removed_while_open) blocks += node->readers > 0 ? node->blocks() : 0;
  if (shared_->root->blocks() + blocks > *shared_->most_blocks) fail_system("write", path, ENOSPC);
}

std::map<std::string, Bytes> MemoryDisk::files(const std::string& folder) const {
  const std::shared_ptr<Node> node = find(folder);
  if (!node) return {};
  if (!node->folder) return {{folder, node->bytes}};
  std::map<std::string, Bytes> all;
  for (const auto& [name, child] : node->children()) all.merge(files(join_path(folder, name)));
  return all;
}

std::uint64_t MemoryDisk::bytes_in(const std::string& folder) const {
  std::uint64_t total = 0;
  for (const auto& [path, bytes] : files(folder)) total += bytes.size();
  return total;
}

void MemoryDisk::overwrite(const std::string& path, const Bytes& bytes) {
  const std::lock_guard lock(shared_->mutex);
  require(path)->bytes = bytes;
}

std::unique_lock<std::mutex> MemoryDisk::begin(const char* name, const std::string& path, bool writes) const {
  if (hook_) hook_({name, path, writes});
  return std::unique_lock(shared_->mutex);
}

std::shared_ptr<MemoryDisk::Node> MemoryDisk::find(const std::string& path) const {
  std::shared_ptr<Node> node = shared_->root;
  for (const std::filesystem::path& name : std::filesystem::path(path)) {
    if (!node || !node->children().contains(name)) return nullptr;
    node = node->children().at(name);
  }
  return node;
}

std::shared_ptr<MemoryDisk::Node> MemoryDisk::require(const std::string& path) const {
  std::shared_ptr<Node> node = find(path);
  if (!node) fail_system("find", path, ENOENT);
  return node;
}

// Null removes the name.
void MemoryDisk::link(const std::string& path, const std::shared_ptr<Node>& node) {
  Node& folder = *require(parent_of(path));
  Node::Children children = folder.children();
  children.erase(name_of(path));
  if (node) children[name_of(path)] = node;
  folder.states.push_back(std::move(children));
  folder.modified = shared_->now;
}

std::optional<store::Disk::Status> MemoryDisk::status(const std::string& path) {
  const auto lock = begin("status", path, false);
  const std::shared_ptr<Node> node = find(path);
  return node ? std::optional(Status{node->folder, node->bytes.size(), node->modified}) : std::nullopt;
}

std::vector<std::string> MemoryDisk::list(const std::string& folder) {
  const auto lock = begin("list", folder, false);
  std::vector<std::string> names;
  if (const std::shared_ptr<Node> node = find(folder)) {
    for (const auto& [name, child] : node->children()) names.push_back(name);
  }
  return names;
}

std::unique_ptr<store::Disk::Input> MemoryDisk::open(const std::string& path) {
  const auto lock = begin("open", path, false);
  return std::make_unique<MemoryInput>(*this, path);
}

std::unique_ptr<store::Disk::Output> MemoryDisk::create(const std::string& path) {
  const auto lock = begin("create", path, true);
  if (find(path)) fail_system("create", path, EEXIST);
  link(path, std::make_shared<Node>(Node{false, shared_->now}));
  return std::make_unique<MemoryOutput>(*this, path);
}

void MemoryDisk::make_folder(const std::string& path) {
  const auto lock = begin("make_folder", path, true);
  if (find(path)) return;
  require_room(path, 1);
  const auto folder = std::make_shared<Node>(Node{true, shared_->now});
  path.empty() ? void(shared_->root = folder) : link(path, folder);
}

void MemoryDisk::move(const std::string& from, const std::string& to, bool replace) {
  const auto lock = begin("rename", to, true);
  const std::shared_ptr<Node> node = require(from);
  if (const std::shared_ptr<Node> there = find(to); there && (!replace || !there->children().empty())) {
    fail_system("create", to, EEXIST);
  }
  link(to, node);
  link(from, nullptr);
  // Within one folder it is one change.
  if (auto& states = require(parent_of(to))->states; parent_of(from) == parent_of(to)) states.erase(states.end() - 2);
}

bool MemoryDisk::remove(const std::string& path) {
  const auto lock = begin("remove", path, true);
  const std::shared_ptr<Node> node = find(path);
  if (node && !node->children().empty()) return false;
  if (node) link(path, nullptr);
  if (node && node->readers > 0) shared_->removed_while_open.push_back(node);
  return true;
}

void MemoryDisk::sync_folder(const std::string& path) {
  const auto lock = begin("sync_folder", path, true);
  auto& states = require(path)->states;
  states.erase(states.begin(), states.end() - 1);
}

}  // namespace headrace::test
