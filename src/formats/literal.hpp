#pragma once

#include <string_view>

#include "headrace/arrays.hpp"

namespace headrace::formats {

// Reads the few Python literals that a .npy header holds, passing over white space. Throws Malformed.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool next_is(std::string_view token);
  // Takes it if it is next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  bool at_end();

  // What lies between the quotes, with its escapes.
  std::string_view string();
  bool boolean();
  // A tuple of lengths.
  Shape shape();
  // The text of a list, whatever it holds.
  std::string_view list();

 private:
  void skip_space();

  std::string_view rest_;
};

}  // namespace headrace::formats
