#include "cli/password.hpp"

#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include <fmt/core.h>

#include <headrace/text.hpp>

#include "cli/stdio.hpp"

namespace headrace::cli {
namespace {

constexpr std::size_t kMostBytes = 4096;

// Up to and with the first character of `ends`; one byte too many if it is too long.
std::string read_line(std::FILE* file, std::string_view ends) {
  std::string line;
  for (int c = 0; line.size() <= kMostBytes && (c = std::fgetc(file)) != EOF;) {
    line += static_cast<char>(c);
    if (ends.find(line.back()) != std::string_view::npos) break;
  }
  return line;
}

std::string read_password(const std::filesystem::path& path) {
  const OpenFile file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string line = file ? read_line(file.get(), "\r\n") : "";
  if (!file || std::ferror(file.get()) != 0) fail_system("read the password file", path.native());
  const auto refuse = [&](std::string_view reason) {
    throw Error(Errc::invalid_argument, fmt::format("the password file {} {}", path.native(), reason));
  };
  if (line.find('\0') != std::string::npos) refuse("holds a zero byte; if it is UTF-16, save it as UTF-8");
  if (line.ends_with('\r') || line.ends_with('\n')) line.pop_back();
  if (line.size() > kMostBytes) refuse(fmt::format("has a first line of over {} bytes", kMostBytes));
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  if (line.empty()) refuse("has nothing in its first line");
  return line;
}

// Ctrl-C only ends the line at first, so that the terminal echoes again by the time that it takes effect.
std::string ask_unseen(const std::string& question) {
  const OpenFile terminal(std::fopen("/dev/tty", "r+e"), std::fclose);
  termios usual{};
  if (!terminal || ::tcgetattr(::fileno(terminal.get()), &usual) != 0) return {};
  termios hidden = usual;
  hidden.c_lflag = (hidden.c_lflag & ~static_cast<tcflag_t>(ECHO | ISIG)) | ICANON;
  const auto interrupt = static_cast<char>(hidden.c_cc[VEOL] = usual.c_cc[VINTR]);

  const int fd = ::fileno(terminal.get());
  ::tcsetattr(fd, TCSANOW, &hidden);
  ::dprintf(fd, "%s", question.c_str());
  std::string line = read_line(terminal.get(), std::string{'\n', interrupt});
  ::dprintf(fd, "\n");
  ::tcsetattr(fd, TCSANOW, &usual);

  if (line.ends_with(interrupt)) {
    std::raise(SIGINT);
    throw Error(Errc::cancelled, "stopped by a signal");
  }
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

std::string ask_password(const std::string& store, bool is_new) {
  std::string password = ask_unseen(fmt::format("{} for {}: ", is_new ? "New password" : "Password", printable(store)));
  if (is_new && !password.empty() && ask_unseen("Once more: ") != password) {
    throw Error(Errc::wrong_password, "the two passwords differ; nothing was created");
  }
  return password;
}

}  // namespace

Credentials credentials_for(const std::string& store, const std::optional<std::filesystem::path>& file) {
  if (file) return {read_password(*file), nullptr};
  return {std::nullopt, [store](bool is_new) { return ask_password(store, is_new); }};
}

}  // namespace headrace::cli
