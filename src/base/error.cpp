#include "base/error.hpp"

#include <system_error>

#include "headrace/text.hpp"

namespace headrace {
namespace {

Errc nearest_code(int error) {
  switch (error) {
    case ENOENT:
    case ESTALE:  // How NFS reports a file that another machine removed.
      return Errc::not_found;
    case EEXIST:
    case ENOTEMPTY:
      return Errc::already_exists;
    case EACCES:
    case EPERM:
    case EROFS:
      return Errc::permission_denied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Errc::no_space;
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      return Errc::out_of_memory;
    default:
      return Errc::io;
  }
}

}  // namespace

Error::Error(Errc code, std::string_view message) : std::runtime_error(printable(message)), code_(code) {}

std::string_view to_string(Errc code) {
  switch (code) {
    case Errc::invalid_argument:
      return "invalid_argument";
    case Errc::not_found:
      return "not_found";
    case Errc::already_exists:
      return "already_exists";
    case Errc::permission_denied:
      return "permission_denied";
    case Errc::no_space:
      return "no_space";
    case Errc::io:
      return "io";
    case Errc::truncated:
      return "truncated";
    case Errc::not_a_store:
      return "not_a_store";
    case Errc::damaged:
      return "damaged";
    case Errc::unsupported:
      return "unsupported";
    case Errc::lease_lost:
      return "lease_lost";
    case Errc::no_device:
      return "no_device";
    case Errc::device_failure:
      return "device_failure";
    case Errc::out_of_memory:
      return "out_of_memory";
    case Errc::cancelled:
      return "cancelled";
    case Errc::message_too_long:
      return "message_too_long";
    case Errc::peer_failed:
      return "peer_failed";
    case Errc::wrong_password:
      return "wrong_password";
    case Errc::busy:
      return "busy";
  }
  return "unknown";
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Errc::out_of_memory, "out of memory"};
  } catch (const std::exception& error) {
    return {Errc::io, error.what()};
  } catch (...) {
    return {Errc::io, "an exception of an unknown type"};
  }
}

void fail_system(std::string_view action, std::string_view path, int error) {
  fail(nearest_code(error), "{} {}: {}", action, path, std::generic_category().message(error));
}

}  // namespace headrace
