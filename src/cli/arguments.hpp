#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <headrace/files.hpp>
#include <headrace/flow_server.hpp>
#include <headrace/internal/calibration.hpp>
#include <headrace/store.hpp>

#include "cli/algorithms.hpp"

namespace headrace::cli {

class Console;
struct Arguments;

enum class Exit { done = 0, failed = 1, usage = 2, incomplete = 3, damage = 4 };

using Command = Exit(const Arguments&, const Execution&, Console&);

// Each command reads the fields that it has options for.
struct Arguments {
  Command* command = nullptr;
  // Stops at the next safe point on a signal, rather than at once.
  bool cleans_up = false;

  bool json = false;
  bool quiet = false;
  std::string device = "auto";
  unsigned threads = 0;

  std::string store;
  std::optional<std::filesystem::path> password_file;
  std::optional<std::filesystem::path> other_password_file;
  Protection protection;
  bool decrypt = false;
  std::vector<std::string> names;
  std::vector<std::filesystem::path> paths;
  SaveOptions save;
  RestoreOptions restore;
  bool costs = false;
  std::optional<std::uint64_t> keep_last;
  std::string series;
  bool dry_run = false;
  const NamedAlgorithm* algorithm = nullptr;  // Unless one was chosen.
  std::uint64_t segment_size = 4096;
  bool check = false;
  ChunkerOptions chunker;
  bool chunker_chosen = false;
  model::Calibration calibration;
  flow::ServerOptions server;
  std::vector<std::string> devices;
};

// Throws Errc::invalid_argument. Where the words only ask for help or the version, prints that and gives no command.
Arguments parse_arguments(int argc, char** argv);

}  // namespace headrace::cli
