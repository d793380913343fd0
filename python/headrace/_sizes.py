from . import _native
from ._errors import InvalidArgumentError

Size = int | str | None


def parse_size(size: Size, option: str) -> int | None:
    if isinstance(size, str):
        return _native.parse_size(size)
    if size is not None and (type(size) is not int or not 0 <= size < 2**64):
        raise InvalidArgumentError(f'{option}={size!r}: give a number of bytes, or a size such as "8 GiB"')
    return size
