#include "cli/arguments.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <headrace/text.hpp>
#include <headrace/version.hpp>

#include "cli/commands.hpp"
#include "cli/values.hpp"

namespace headrace::cli {
namespace {

using Setter = std::function<void(const std::string&)>;

// CLI11 drops the word "++", and gives "--option=" the next word as its value. No argument holds a NUL, so one can
// disguise those words until `value_of` takes it off. CLI11 wants them last first.
std::vector<std::string> disguise(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  for (std::string& word : words) {
    if (word == "++" || (word.starts_with("--") && word.ends_with('='))) word += '\0';
  }
  return {words.rbegin(), words.rend()};
}

// An unset shell variable must not make an option swallow the next one.
std::string value_of(const std::string& name, const std::string& word) {
  if (name.starts_with('-') && word.starts_with("--")) {
    refuse(fmt::format("{} needs a value, but is followed by {}", name, word));
  }
  return word.substr(0, word.find('\0'));
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", fmt::format("headrace {}", version()));
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 done, 1 failed, 2 wrong usage, 3 saved without some files, 4 damage found.");
    add_common_options(app_);
    add_store_commands();
    add_file_commands();
    add_calibrate();
    add_serve();
  }

  Arguments parse(int argc, char** argv) {
    try {
      app_.parse(disguise(argc, argv));
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return {};
    } catch (const CLI::ParseError& error) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      if (chosen.empty() && !app_.remaining().empty()) {
        refuse(fmt::format("'{}' is not a command; 'headrace --help' lists them", app_.remaining().front()));
      }
      refuse(
          fmt::format("{}; see 'headrace {}--help'", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + ' '));
    }
    if (arguments_.command == nullptr) refuse("name a command; 'headrace --help' lists them");
    if (arguments_.command == forget && arguments_.names.empty() == !arguments_.keep_last) {
      refuse("forget takes either the names of snapshots or --keep-last N");
    }
    check_hashing_options();
    arguments_.paths.assign(paths_.begin(), paths_.end());
    if (!works_.empty()) arguments_.calibration.works.clear();
    for (const std::string& text : works_) arguments_.calibration.works.push_back(parse_work(text));
    for (const std::string& text : sizes_)
      arguments_.calibration.sizes.push_back(parse_bytes(text, "--size", std::uint64_t{1} << 36));
    arguments_.server.engine.kernels.assign(libraries_.begin(), libraries_.end());
    if (!arguments_.devices.empty() && arguments_.device != "auto") refuse("give --device or --devices, not both");
    return arguments_;
  }

 private:
  static CLI::Option* add(CLI::App& app, const std::string& name, const std::string& type, const Setter& set,
                          const std::string& help) {
    const auto take = [name, set](const std::string& word) { set(value_of(name, word)); };
    return app.add_option_function<std::string>(name, take, help)->type_name(type);
  }

  static Setter into(std::string& text) {
    return [&text](const std::string& value) { text = value; };
  }

  // Takes any number of values. CLI11's own vectors would unpack "[a,b]", which is a fine glob or file name. Without
  // them, it feeds a positional only until that has the least that it expects.
  static CLI::Option* add_repeated(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                                   const std::string& help) {
    const auto append = [name, &values](const CLI::results_t& given) {
      for (const std::string& word : given) values.push_back(value_of(name, word));
      return true;
    };
    constexpr int kEndless = CLI::detail::expected_max_vector_size;
    return app.add_option(name, append, help)
        ->expected(name.starts_with('-') ? 1 : kEndless, kEndless)
        ->allow_extra_args(false)
        ->take_all();
  }

  void add_common_options(CLI::App& app) {
    app.add_flag("--json", arguments_.json, "Print one JSON document");
    app.add_flag("-q,--quiet", arguments_.quiet, "Print no progress and no summary");
    add(
        app, "--device", "DEVICE", [this](const std::string& name) { arguments_.device = lower_case(name); },
        "auto (the default), cpu, cuda or cuda:N");
    add(
        app, "--threads", "N",
        [this](const std::string& text) {
          arguments_.threads = static_cast<unsigned>(parse_count(text, "--threads", 1, 256));
        },
        "Threads that compute (default: one for each core, up to 32)");
  }

  CLI::App& add_command(const std::string& name, Command* command, const std::string& help,
                        const std::string& example) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.callback([this, command] {
      arguments_.command = command;
      arguments_.cleans_up = command == save || command == restore || command == copy || command == gc ||
                             command == repair || command == serve;
    });
    app.footer(fmt::format("Example: headrace {} {}", name, example));
    add_common_options(app);
    return app;
  }

  CLI::App& add_store_command(const std::string& name, Command* command, const std::string& help,
                              const std::string& example) {
    CLI::App& app = add_command(name, command, help, "my.store" + example);
    add(app, "STORE", "", into(arguments_.store), "The store's folder")->required();
    add(
        app, "--password-file", "FILE", [this](const std::string& path) { arguments_.password_file = path; },
        "Its first line is the password (default: HEADRACE_PASSWORD, or else a prompt)");
    return app;
  }

  static CLI::Option* add_word(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                               const std::string& help) {
    return add(
        app, name, "", [&values](const std::string& value) { values.push_back(value); }, help);
  }

  void add_dry_run(CLI::App& app) {
    app.add_flag_callback(
        "--dry-run", [this] { arguments_.dry_run = true; }, "Only say what would happen");
  }

  void add_store_commands() {
    std::vector<std::string>& names = arguments_.names;
    const std::string name_help = "A snapshot's name, latest, or SERIES/latest";

    CLI::App& saving =
        add_store_command("save", save, "Save files and folders as a snapshot", " checkpoints --name run-7/step-100");
    add_repeated(saving, "PATH", paths_, "What to save")->required();
    add(saving, "--name", "NAME", into(arguments_.save.name), "[SERIES/]LABEL (default label: the time)");
    saving.add_flag("--replace", arguments_.save.replace, "Replace the snapshot of that name");
    add(saving, "--parent", "NAME", into(arguments_.save.parent),
        "Skip unchanged files, and store arrays as deltas, since this snapshot (default: the series' newest)");
    saving.add_flag("--reread", arguments_.save.reread, "Read every file, changed or not");
    add_repeated(saving, "--exclude", arguments_.save.exclude,
                 "Leave out what matches, as '*.log' or 'cache/'; may be repeated")
        ->type_name("GLOB");

    CLI::App& restoring =
        add_store_command("restore", restore, "Bring a snapshot's files back, or write its arrays as safetensors",
                          " latest restored --only checkpoints/model.pt");
    add_word(restoring, "NAME", names, name_help)->required();
    add_word(restoring, "DEST", paths_, "Each saved path returns as DEST/<its last component>")->required();
    add_repeated(restoring, "--only", arguments_.restore.only,
                 "Restore just this path, or these arrays; may be repeated")
        ->type_name("PATH");
    restoring.add_flag("--overwrite", arguments_.restore.overwrite, "Replace files that are in the way");

    CLI::App& listing = add_store_command("list", list, "List the snapshots, or the entries of one", " latest");
    CLI::Option* listed = add_word(listing, "NAME", names, name_help);
    listing
        .add_flag("--costs", arguments_.costs,
                  "Also work out the stored bytes that each needs, and that it alone needs")
        ->excludes(listed);

    CLI::App& diffing = add_store_command("diff", diff, "Show what changed between two snapshots", " monday tuesday");
    add_word(diffing, "FROM", names, name_help)->required();
    add_word(diffing, "TO", names, name_help)->required();

    CLI::App& copying = add_store_command("copy", copy, "Copy a snapshot to another store, sending only what it lacks",
                                          " run-7/latest /mnt/archive/my.store");
    add_word(copying, "NAME", names, name_help)->required();
    add_word(copying, "OTHER_STORE", paths_, "Created if it is absent")->required();
    copying.add_flag("--replace", arguments_.save.replace, "Replace a different snapshot of that name there");
    copying.add_flag("--decrypt", arguments_.decrypt, "Let OTHER_STORE be a plain one, though STORE is encrypted");
    add(
        copying, "--other-password-file", "FILE",
        [this](const std::string& path) { arguments_.other_password_file = path; },
        "For OTHER_STORE, where its password differs");

    add_store_command("verify", verify, "Read and check every byte of a store", "");
    add_store_command("repair", repair, "Rebuild damaged files from parity or their twins, and then verify", "");

    CLI::App& forgetting = add_store_command("forget", forget, "Drop snapshots; gc then frees their space",
                                             " --keep-last 3 --series run-7");
    add_repeated(forgetting, "NAME", names, name_help);
    CLI::Option* keep = add(
        forgetting, "--keep-last", "N",
        [this](const std::string& text) { arguments_.keep_last = parse_count(text, "--keep-last", 1, UINT32_MAX); },
        "Forget all but the newest N of one series");
    add(forgetting, "--series", "SERIES", into(arguments_.series), "That series (default: the snapshots outside any)")
        ->needs(keep);
    add_dry_run(forgetting);

    add_dry_run(add_store_command("gc", gc, "Free the space that no snapshot needs", ""));

    CLI::App& creating = add_store_command("init", init, "Create an empty store", " --encrypt --parity 10+4");
    creating.add_flag("--encrypt", arguments_.protection.encrypted, "Hide contents and names behind a password");
    add(
        creating, "--parity", "K+M",
        [this](const std::string& text) { arguments_.protection.parity = parse_parity(text); },
        "Cut each file into K stripes and add M, of which any M may be damaged");
  }

  void add_chunker_options(CLI::App& app, const std::string& by_default) {
    const auto set_kind = [this](const std::string& text) {
      const std::string kind = lower_case(text);
      if (kind != "gear" && kind != "fixed" && kind != "window") {
        refuse(fmt::format("--chunker takes gear, fixed or window, not '{}'", text));
      }
      arguments_.chunker.kind = kind == "gear"    ? ChunkerKind::gear
                                : kind == "fixed" ? ChunkerKind::fixed
                                                  : ChunkerKind::window;
      arguments_.chunker_chosen = true;
    };
    const auto set_size = [this](const std::string& text) {
      arguments_.chunker.size = parse_size(text);
      has_chunk_size_ = true;
    };
    add(app, "--chunker", "KIND", set_kind,
        "gear and window cut by content, fixed by position (default: " + by_default + ")");
    add(app, "--chunk-size", "SIZE", set_size, "Of fixed chunks (default: 64KiB)");

    WindowOptions& window = arguments_.chunker.window;
    const auto add_window_option = [&](const std::string& name, const std::string& type, const Setter& set,
                                       const std::string& help) {
      const auto note = [this, name, set](const std::string& text) {
        set(text);
        window_option_ = name;
      };
      add(app, name, type, note, help);
    };
    const auto set_hash = [&window](const std::string& text) {
      const std::string name = lower_case(text);
      if (name != "md5" && name != "sha1") refuse(fmt::format("--window-hash takes md5 or sha1, not '{}'", text));
      window.hash = name == "md5" ? DigestKind::md5 : DigestKind::sha1;
    };
    add_window_option(
        "--window", "SIZE", [&window](const std::string& text) { window.size = parse_bytes(text, "--window", 8192); },
        "Of each window that is hashed (default: 20)");
    add_window_option(
        "--step", "SIZE", [&window](const std::string& text) { window.step = parse_bytes(text, "--step", 8192); },
        "From one window to the next (default: 4)");
    add_window_option(
        "--bits", "N", [&window](const std::string& text) { window.bits = parse_count(text, "--bits", 1, 32); },
        "The zero bits of a window's digest that allow a cut (default: 14)");
    add_window_option("--window-hash", "NAME", set_hash, "md5 (the default) or sha1");
  }

  // An option that would have no effect is a mistake.
  void check_hashing_options() const {
    const auto unused = [&](ChunkerKind kind) {
      return arguments_.chunker.kind != kind && (arguments_.chunker_chosen || arguments_.command != compare);
    };
    if (has_chunk_size_ && unused(ChunkerKind::fixed)) refuse("--chunk-size needs --chunker fixed");
    if (!window_option_.empty() && unused(ChunkerKind::window)) refuse(window_option_ + " needs --chunker window");
    if (has_segment_size_ && (arguments_.algorithm == nullptr || !arguments_.algorithm->is_tree())) {
      refuse("--segment needs --algo md5-tree or sha1-tree");
    }
  }

  void add_file_commands() {
    const std::string file_help = "A file, or - for standard input";
    const auto set_algorithm = [this](const std::string& text) {
      arguments_.algorithm = find_algorithm(lower_case(text));
      if (arguments_.algorithm != nullptr) return;
      refuse(fmt::format("--algo takes xet, blake3, md5, sha1, sha256, md5-tree or sha1-tree, not '{}'", text));
    };
    const auto set_segment_size = [this](const std::string& text) {
      arguments_.segment_size = parse_bytes(text, "--segment", 1 << 30);
      has_segment_size_ = true;
    };
    CLI::App& hashing =
        add_command("hash", hash, "Print the hashes of files, or check them", "--algo blake3 model.safetensors");
    add_repeated(hashing, "FILE", paths_, file_help)->required();
    add(hashing, "--algo", "NAME", set_algorithm,
        "xet (the default), as Hugging Face has it; blake3, md5, sha1 or sha256; or md5-tree or sha1-tree, which are "
        "parallel and differ from those");
    add(hashing, "--segment", "SIZE", set_segment_size, "What a tree hashes at a time (default: 4096)");
    hashing.add_flag("-c,--check", arguments_.check,
                     "Each FILE is a list, as from md5sum, sha256sum or b3sum: check the files in it");

    CLI::App& chunking = add_command("chunks", chunks, "Print a file's chunks: offset, length, hash",
                                     "--chunker fixed --chunk-size 1MiB data.bin");
    add_word(chunking, "FILE", paths_, file_help)->required();
    add_chunker_options(chunking, "gear");

    CLI::App& comparing = add_command("compare", compare, "Say how much of the second file lies in chunks of the first",
                                      "old.bin new.bin");
    add_word(comparing, "FIRST", paths_, file_help)->required();
    add_word(comparing, "SECOND", paths_, file_help)->required();
    add_chunker_options(comparing, "all three");

    add_command("info", info, "Show the version, the devices and the measured transfer routes", "--json");
  }

  void add_calibrate() {
    CLI::App& app = add_command("calibrate", calibrate, "Measure this machine for --device auto, and test the forecast",
                                "--work gear --size 1MiB --size 2GiB");
    add_repeated(app, "--work", works_,
                 "gear, blake3, md5-tree, sha1-tree, md5-window or sha1-window; may be repeated (default: all)")
        ->type_name("NAME");
    add_repeated(app, "--size", sizes_, "Of the input to forecast; may be repeated (default: 384MiB)")
        ->type_name("SIZE");
    add(
        app, "--runs", "N",
        [this](const std::string& text) { arguments_.calibration.runs = parse_count(text, "--runs", 0, 100); },
        "Whole commands to time beside each forecast (default: 3)");
  }

  void add_serve() {
    flow::EngineOptions& engine = arguments_.server.engine;
    CLI::App& app = add_command("serve", serve, "Let several programs share one dataflow engine, until a signal comes",
                                "/run/user/1000/headrace --device-memory 60GiB");
    add_word(app, "SOCKET", paths_, "Where Engine(server=...) finds it")->required();
    add(
        app, "--devices", "LIST", [this](const std::string& list) { arguments_.devices = split(lower_case(list)); },
        "Several devices, as cuda:0,cuda:1");
    const auto set_device_memory = [&engine](const std::string& list) {
      for (const std::string& size : split(list)) engine.device_memory.push_back(parse_size(size));
    };
    add(app, "--device-memory", "SIZES", set_device_memory,
        "One for all devices, or one for each (default: most of what is free)");
    add(
        app, "--host-memory", "SIZE", [&engine](const std::string& size) { engine.host_memory = parse_size(size); },
        "Pinned memory (default: a quarter of what is free)");
    add(
        app, "--spill-space", "SIZE", [&engine](const std::string& size) { engine.spill_space = parse_size(size); },
        "Disk space (default: nine tenths of what is free)");
    add(
        app, "--spill-folder", "FOLDER", [&engine](const std::string& folder) { engine.spill_folder = folder; },
        "Where to take it");
    add(
        app, "--tile-size", "SIZE", [&engine](const std::string& size) { engine.tile_size = parse_size(size); },
        "The most in a tile (default: it follows from the budgets)");
    add(
        app, "--client-space", "SIZE",
        [this](const std::string& size) { arguments_.server.client_space = parse_size(size); },
        "What one client may keep (default: half of the largest budget)");
    add_repeated(app, "--kernels", libraries_, "A shared library of kernels for clients to use; may be repeated")
        ->type_name("LIBRARY");
  }

  CLI::App app_{"Deduplicated snapshots of files, chunked and hashed on the GPU.", "headrace"};
  Arguments arguments_;
  std::vector<std::string> paths_;
  std::vector<std::string> libraries_;
  std::vector<std::string> works_;
  std::vector<std::string> sizes_;
  bool has_chunk_size_ = false;
  bool has_segment_size_ = false;
  std::string window_option_;  // One that was given.
};

}  // namespace

Arguments parse_arguments(int argc, char** argv) { return Parser().parse(argc, argv); }

}  // namespace headrace::cli
