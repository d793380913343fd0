"""A whole store, read into memory."""

from .encodings import require, unseal
from .files import Files
from .folders import walk
from .index import check_run
from .lists import pieces
from .packs import decode_all, parse_pack
from .snapshots import read_snapshots
from .state import read_state

TOKEN = "[0-9a-f]{24}"
ID = "[0-9a-f]{32}"


class Store:
    """Opening it checks every file, and decodes every copy of every chunk."""

    def __init__(self, folder, password=None):
        self.files = files = Files(folder, password)
        self.packs = {}
        for name in files.names("packs", rf"{ID}(\.{TOKEN})?"):
            pack_id, _, token = name.partition(".")
            self.packs[pack_id] = parse_pack(files.read(f"packs/{name}", pack_id), pack_id, token or None)
        self.copies = [copy for pack in self.packs.values() for copy in pack.copies]
        self.chunks = decode_all(self.copies)
        self.runs = [check_run(files.read(f"index/{name}", name), self.packs) for name in files.names("index", ID)]
        self.snapshots = read_snapshots(files)
        self.retirements = {
            token: parse_retirement(files.read(f"retired/{token}", token), token)
            for token in files.names("retired", TOKEN)
        }
        self.leases = files.names("leases", rf"{TOKEN}\.(save|gc)\..*")
        self.damaged = files.names("damaged", ID)

    def entries(self, name):
        return dict(walk(self.snapshots[name].root, self.chunks))

    def pieces(self, entry):
        return list(pieces(entry.content, self.chunks))

    def state(self, name):
        return read_state(self.snapshots[name].root, self.chunks)


def parse_retirement(data, token):
    """The tokens of the leases that it waits for."""
    body = unseal(b"HRretire", data)
    require(body.text() == token.encode(), "a retirement names itself")
    leases = []
    while body.left:
        leases.append(body.text().decode())
    return leases
