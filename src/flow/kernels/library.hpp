#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "base/error.hpp"

namespace headrace::flow {

// A shared library that is loaded when it is first needed, so that other users of Headrace neither need it nor start
// its threads. It is never unloaded.
class Library {
 public:
  // Takes the first of the paths that loads. `remedy` is for people.
  Library(std::initializer_list<std::string> paths, const char* remedy) {
    for (const std::string& path : paths) {
      if (handle_ == nullptr) handle_ = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) fail(Errc::unsupported, "matrix products need {}: {}", *paths.begin(), remedy);
  }

  template <class Function>
  Function find(const char* name) const {
    void* const symbol = ::dlsym(handle_, name);
    if (symbol == nullptr) fail(Errc::unsupported, "the library for matrix products lacks {}", name);
    return reinterpret_cast<Function>(symbol);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace headrace::flow
