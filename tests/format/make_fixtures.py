"""Writes the stores of v1/ that are missing. Run it as root, with HEADRACE and PYTHONPATH as for the tests.

A released fixture is never made again: it shows what that release wrote.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from nodes import IS_ROOT, file
from product import COMMAND, Product
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
from v1_contents import KINDS, documents, forgotten, noise, python_states, sharded, tree, trees

import headrace

HERE = Path(__file__).absolute().parent
CPP_SAVES = r"""
#include <headrace/checkpoint.hpp>

using namespace headrace;

int main(int, char** words) {
  const Device cpu = Device::open("cpu");
  const Stream stream(cpu);
  const Checkpointer checkpointer(Store(words[1]), cpu);
  float numbers[] = {0, 1, 2, 3, 4, 5};
  const ConstArray field{"field", DType::float32, {2, 3}, Span(numbers, sizeof numbers, Memory::host)};
  checkpointer.save_async({{field}}, stream, {"c++/bare"}).wait();
  checkpointer.save_async({{field}, R"({"step": 100})"}, stream, {"c++/values"}).wait();
}
"""


def only(paths):
    (path,) = paths
    return path


def version_of(product, report):
    return only(product.folder.glob(f"snapshots/*/{report['sequence']:016x}-*"))


def retire_a_pack(product):
    """A gc finds a pack that is partly live, while a save runs. That save is then killed, and its lease stays."""
    product.save("collected", documents() | {b"tree/dead": file(noise("dead", 2000))})
    product.save("documents", documents())
    product.store.forget("collected")

    slow = product.folder.with_name("slow")
    slow.write_bytes(bytes(256 << 20))
    save = product.start("save", slow)
    try:
        while not any(product.folder.glob("leases/*")):
            assert save.poll() is None, "the save ended before its lease was seen"
        save.send_signal(signal.SIGSTOP)
        product.run("gc")
        assert any(product.folder.glob("retired/*")), "gc retired nothing"
    finally:
        save.kill()
        save.communicate()


def replace_halfway(product):
    """Puts the old version back, as if a crash had come before it was removed."""
    old = version_of(product, product.save("replaced", tree({b"file": file(b"first")})))
    kept = shutil.copytree(old, product.folder.with_name("replaced"))
    new = version_of(product, product.save("replaced", trees("plain")["replaced"], "--replace"))
    kept.rename(old)
    return new


def forget_halfway(product):
    """Puts the tombstone back, as if a crash had come before it was removed."""
    version = version_of(product, product.save("forgotten", forgotten()))
    kept = shutil.copytree(version, product.folder.with_name("forgotten"))
    product.store.forget("forgotten")
    version.parent.mkdir(exist_ok=True)
    kept.rename(f"{version}.forgotten")


def publish_halfway(product, version):
    witness = only(product.folder.glob(f"published/*.{version.name}"))
    witness.rename(f"{witness}.pending")


def note_damage(product):
    """Has verify find damage, and then undoes the damage."""
    pack = max((path for path in product.folder.glob("packs/*") if not path.suffix), key=os.path.getsize)
    sound = pack.read_bytes()
    pack.write_bytes(bytes([sound[0] ^ 1]) + sound[1:])
    product.run("verify", status=4)
    pack.write_bytes(sound)


def save_shards(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}.meeting", rank=rank, world_size=2)
    mesh = init_device_mesh("cpu", (2,))
    columns = {name: distribute_tensor(torch.from_numpy(array), mesh, [Shard(1)]) for name, array in sharded().items()}
    dcp.save(columns, storage_writer=headrace.torch.Writer(folder, "sharded"))
    torch.distributed.destroy_process_group()


def save_from_cpp(folder):
    program, build = folder.with_name("program"), Path(COMMAND).parent
    flags = ["-std=c++20", f"-I{HERE.parents[1]}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lheadrace"]
    subprocess.run(["c++", "-xc++", "-", *flags, "-o", program], input=CPP_SAVES, text=True, check=True)
    subprocess.run([program, folder], check=True)


def fill(product, kind):
    product.init()
    retire_a_pack(product)
    for name, files in trees(kind).items():
        if name == "replaced":
            publish_halfway(product, replace_halfway(product))
        elif name != "documents":
            product.save(name, files)
    for name, state in python_states(kind).items():
        product.store.save(name, state)
    forget_halfway(product)
    if kind == "plain":
        torch.multiprocessing.spawn(save_shards, (product.folder,), nprocs=2)
        save_from_cpp(product.folder)
        note_damage(product)


def main():
    if not IS_ROOT:
        sys.exit("only root can make devices")
    archives = {kind: HERE / "v1" / f"{kind}.tar.gz" for kind in KINDS}
    missing = {kind: archive for kind, archive in archives.items() if not archive.exists()}
    if not missing:
        sys.exit("every fixture exists, and none is ever overwritten")
    for kind, archive in missing.items():
        archive.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            fill(Product(Path(folder, "store"), kind), kind)
            neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mtime=@0"]
            subprocess.run(["tar", *neutral, "-czf", archive, "-C", folder, "store"], check=True)


if __name__ == "__main__":
    main()
