"""The types that all files are made of."""

from blake3 import blake3


class Malformed(Exception):
    """The store is not as the document says."""


def require(condition, rule):
    if not condition:
        raise Malformed(rule)


def digest(data, key=None):
    return blake3(data, key=key).digest()


class Cursor:
    def __init__(self, data):
        self.data = data
        self.position = 0

    @property
    def left(self):
        return len(self.data) - self.position

    def take(self, size):
        require(size <= self.left, "a field ends within its bytes")
        self.position += size
        return self.data[self.position - size : self.position]

    def unsigned(self, size):
        return int.from_bytes(self.take(size), "little")

    def number(self):
        value = 0
        for shift in range(0, 64, 7):
            byte = self.unsigned(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        require(byte < 0x80 and value < 2**64, "a number has at most 64 bits")
        return value

    def numbers(self, count):
        return tuple(self.number() for _ in range(count))

    def text(self):
        return self.take(self.number())

    def hash(self):
        return self.take(32)

    def time(self):
        """In nanoseconds since 1970."""
        seconds, nanoseconds = self.numbers(2)
        require(nanoseconds < 10**9, "nanoseconds are less than a second")
        return (seconds - (seconds >> 63 << 64)) * 10**9 + nanoseconds

    def end(self):
        require(self.left == 0, "nothing follows the last field")


def unseal(magic, data):
    require(data.startswith(magic), f"it starts with {magic.decode()}")
    require(digest(data[:-32]) == data[-32:], f"the seal of {magic.decode()} holds")
    return Cursor(data[8:-32])


def split_footer(magic, data):
    """What precedes the footer, and the footer's body."""
    start = len(data) - 4 - int.from_bytes(data[-4:], "little")
    require(start >= 0, "a footer lies within its file")
    return data[:start], unseal(magic, data[start:-4])
