class Error(Exception):
    """What Headrace raises. `code` names the kind, as in the C++ library: "no_space", "io" and so on."""

    code = "io"


class NotFoundError(Error, LookupError):
    """There is no such snapshot, part of one, store or file."""

    code = "not_found"


class DamagedError(Error):
    """The snapshot exists, but stored bytes that it needs are missing or wrong."""

    code = "damaged"


class AlreadyExistsError(Error):
    """The name is in use."""

    code = "already_exists"


class InvalidArgumentError(Error, ValueError):
    """The request is malformed, or does not match the snapshot."""

    code = "invalid_argument"


class WrongPasswordError(Error):
    """The password is wrong or missing, or was given for a store that is not encrypted."""

    code = "wrong_password"


class UnsupportedValueError(Error, TypeError):
    """A value cannot be saved or filled. The message gives its path in the state."""

    code = "unsupported"


_BY_CODE = {
    kind.code: kind
    for kind in (NotFoundError, DamagedError, AlreadyExistsError, InvalidArgumentError, WrongPasswordError)
}


def from_code(code: str, message: str) -> Error:
    kind = _BY_CODE.get(code, Error)
    # Unlike a folder that holds something else, one that is absent or empty is a store without snapshots.
    if code == "not_a_store" and message.startswith("there is no store"):
        kind = NotFoundError
    error = kind(message.replace("(--replace)", "(replace=True)").replace("(--password-file)", "(password=)"))
    error.code = code
    return error
