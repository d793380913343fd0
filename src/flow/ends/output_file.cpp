#include "flow/ends/output_file.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "formats/npy.hpp"

namespace headrace::flow {
namespace {

// As numpy.save does, it writes through a link, even one that points to nothing yet.
std::filesystem::path resolve(const std::filesystem::path& path) {
  constexpr int kMostLinks = 40;
  if (!path.has_filename()) fail(Errc::invalid_argument, "save to '{}': that is not a file's name", path.string());
  std::error_code error;
  std::filesystem::path target = std::filesystem::absolute(path, error);
  for (int links = 0; std::filesystem::is_symlink(target, error); ++links) {
    if (links == kMostLinks) fail_system("create", path.string(), ELOOP);
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  }
  const std::filesystem::path folder = std::filesystem::canonical(target.parent_path(), error);
  if (error) fail_system("create", path.string(), error.value());
  return folder / target.filename();
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path, DType type, const Shape& shape, const std::string& draft)
    : target_(resolve(path)), folder_(PosixFile::open(target_.parent_path(), O_RDONLY | O_DIRECTORY)) {
  const std::optional<struct stat> existing = folder_.child_status(target_.filename());
  if (existing && !S_ISREG(existing->st_mode))
    fail(Errc::invalid_argument, "save to {}: it is not an ordinary file", path.string());
  if (existing && ::faccessat(folder_.fd(), target_.filename().c_str(), W_OK, AT_EACCESS) != 0)
    fail_system("replace", path.string());
  const Bytes header = formats::npy_header(type, shape);
  const FileLayout layout{header.size(), pad(shape), size_of(type)};
  if (!draft.empty()) {
    if (!folder_.child_status(draft))
      fail(Errc::not_found, "save to {}: the ranks do not share that folder", path.string());
    file_ = std::make_shared<PosixFile>(folder_.open_child(draft, O_WRONLY));
    file_->set_path(path);
    endpoint_ = make_file_endpoint({file_, layout});
    return;
  }
  create();
  file_->set_path(path);
  if (existing) ::fchmod(file_->fd(), existing->st_mode & 0777);
  file_->reserve(layout.offset + volume(layout.extent) * layout.element_size);
  file_->write_at(0, header);
  endpoint_ = make_file_endpoint({file_, layout});
}

void OutputFile::create() {
  try {
    // It gets its name through /proc.
    if (::access("/proc/self/fd", X_OK) == 0)
      file_ = std::make_shared<PosixFile>(folder_.open_child(".", O_TMPFILE | O_WRONLY));
  } catch (const Error&) {
    // If the folder is at fault, the other way says so too.
  }
  if (file_) return;
  const std::string& name = draft_.emplace(folder_, label()).name();
  file_ = std::make_shared<PosixFile>(folder_.open_child(name, O_CREAT | O_EXCL | O_WRONLY));
}

const std::string& OutputFile::name_draft() {
  if (draft_) return draft_->name();
  const std::string open_file = fmt::format("/proc/self/fd/{}", file_->fd());
  const std::string& name = draft_.emplace(folder_, label()).name();
  if (::linkat(AT_FDCWD, open_file.c_str(), folder_.fd(), name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fail_system("create", file_->path());
  }
  return name;
}

const std::string& OutputFile::share_draft() {
  const std::string start = std::string(Draft::kPrefix) + label();
  for (const std::string& name : folder_.children()) {
    if (name.starts_with(start) && !(draft_ && name == draft_->name())) ::unlinkat(folder_.fd(), name.c_str(), 0);
  }
  return name_draft();
}

std::string OutputFile::label() const { return fmt::format("{:016x}-", std::hash<std::string>()(target_.filename())); }

void OutputFile::publish() {
  draft_->commit(target_.filename(), true);
  folder_.sync();
}

}  // namespace headrace::flow
