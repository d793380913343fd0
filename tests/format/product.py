"""Today's product, at work on one store."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from nodes import IS_ROOT, as_this_user, tree_on_disk, write_tree
from v1_contents import KINDS, PASSWORD

import headrace

COMMAND = os.path.abspath(os.environ["HEADRACE"])
# Makes root obey permissions like anybody else.
OBEDIENT = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if IS_ROOT else []

os.environ["HEADRACE_TUNING"] = "off"


class Product:
    def __init__(self, folder, kind):
        self.folder = Path(folder).absolute()
        self.encrypted, self.parity = KINDS[kind]
        # It derives the key once, where each command does so anew.
        self.store = headrace.Store(self.folder, password=PASSWORD if self.encrypted else None)

    def init(self):
        self.store.init(encrypt=self.encrypted, parity=self.parity)

    def start(self, verb, *words, prefix=(), cwd=None):
        return subprocess.Popen(
            [*prefix, COMMAND, verb, "--json", "--device=cpu", self.folder, *words],
            cwd=cwd,
            env=os.environ | ({"HEADRACE_PASSWORD": PASSWORD} if self.encrypted else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, *words, status=0, **options):
        process = self.start(*words, **options)
        try:
            output, errors = process.communicate(timeout=240)
        finally:
            process.kill()
        assert process.returncode == status, (output, errors)
        return json.loads(output)

    def save(self, name, tree, *words):
        whole = all(node.kind != "unsaved" for node in tree.values())
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as source:
            write_tree(as_this_user(tree), source)
            options = {} if whole else {"status": 3, "prefix": OBEDIENT}
            return self.run("save", "tree", "--name", name, *words, cwd=source, **options)

    def restore(self, name, **options):
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as destination:
            self.run("restore", name, destination, **options)
            return tree_on_disk(destination)
