// Saves a folder into a series, keeps its last three snapshots, and restores the newest.
// Usage: save_and_restore STORE FOLDER DEST

#include <iostream>

#include <headrace/store.hpp>

int main(int argc, char** argv) try {
  using namespace headrace;
  if (argc != 4) throw Error(Errc::invalid_argument, "usage: save_and_restore STORE FOLDER DEST");

  const Store store(argv[1]);
  const SaveReport saved = store.save({argv[2]}, {.name = "example/"});
  std::cout << saved.snapshot.name << ": " << saved.snapshot.new_bytes << " new bytes\n";
  store.keep_last(3, "example");
  store.gc();

  const RestoreReport restored = store.restore("example/latest", argv[3]);
  return saved.unsaved.empty() && restored.damaged.empty() ? 0 : 1;
} catch (const headrace::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
