"""A store's folder, with the wrappings taken off its files."""

import re
from pathlib import Path

from .config import parse_config
from .encodings import require
from .encryption import decrypt, unlock
from .parity import strip_parity


class Files:
    def __init__(self, folder, password):
        self.folder = Path(folder)
        config = (self.folder / "config").read_bytes()
        require(config == (self.folder / "config.twin").read_bytes(), "the config equals its twin")
        self.config = parse_config(config)
        self.files_key = self.names_key = None
        if self.config.locked_key:
            self.files_key, self.names_key = unlock(self.config.locked_key, password, self.config.parity)

    def names(self, folder, form):
        return sorted(path.name for path in self.folder.glob(f"{folder}/*") if re.fullmatch(form, path.name))

    def read(self, path, label):
        """`label` is what the checks of parity start from."""
        data = (self.folder / path).read_bytes()
        if self.config.parity:
            data = strip_parity(data, label, *self.config.parity)
        return decrypt(data, self.files_key) if self.files_key else data
