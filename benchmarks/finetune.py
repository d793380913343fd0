"""The space that the checkpoints of a real fine-tuning run take, beside safetensors, zstd and restic.

A pretrained language model learns Python's reference manual with AdamW. The weights are saved as bfloat16, and the
optimizer as its float32 master weights and both moments. Sizes do not depend on the device. Needs transformers.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import safetensors.torch
import torch
import transformers
from figures import report
from processes import size_of

import headrace

State = dict[str, torch.Tensor]


def fine_tune(options: argparse.Namespace) -> Iterator[dict[str, State]]:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).to(device).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokens = torch.tensor([token for text in topics.values() for token in tokenizer.encode(text, verbose=False)])
    windows = tokens.to(device).unfold(0, 128, 1)
    optimizer = torch.optim.AdamW(model.parameters(), lr=options.rate, fused=True)
    for checkpoint in range(options.checkpoints):
        for _ in range(options.steps):
            batch = windows[torch.randint(len(windows), (options.batch,))]
            loss = model(batch, labels=batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        print(f"checkpoint {checkpoint + 1}: loss {loss.item():.2f}", flush=True)
        master = {name: parameter.detach() for name, parameter in model.named_parameters()}
        moments = {
            f"{name}.{key}": tensor
            for name, parameter in model.named_parameters()
            for key, tensor in optimizer.state[parameter].items()
        }
        yield {"weights": {name: tensor.bfloat16() for name, tensor in master.items()}, "optimizer": master | moments}


class Rivals:
    """Every way to keep one series of checkpoints."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.store = headrace.Store(folder / "headrace")
        self.plain: list[int] = []
        self.compressed: list[int] = []
        self.restic("init")

    def restic(self, *words: str | Path) -> None:
        command = ["restic", "--quiet", "--no-cache", "--repo", self.folder / "restic", *words]
        subprocess.run(
            command, check=True, env=os.environ | {"RESTIC_PASSWORD": "benchmark"}, stdout=subprocess.DEVNULL
        )

    def save(self, state: State) -> None:
        self.store.save(str(len(self.plain)), state)
        file = self.folder / "state.safetensors"
        safetensors.torch.save_file(state, file)
        self.plain.append(file.stat().st_size)
        self.compressed.append(len(subprocess.check_output(["zstd", "-3", "-T0", "-c", file])))
        self.restic("backup", "--force", file)

    def keep_last_two(self) -> None:
        self.plain, self.compressed = self.plain[-2:], self.compressed[-2:]
        self.restic("forget", "--keep-last", "2", "--prune", "--max-unused", "0")
        self.store.forget(keep_last=2)
        self.store.gc()

    def report(self, label: str) -> None:
        sizes = {"safetensors": sum(self.plain), "zstd": sum(self.compressed)}
        sizes |= {name: size_of(self.folder / name) for name in ("restic", "headrace")}
        for name, size in sizes.items():
            report(label, name, "MB", size / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--checkpoints", type=int, default=20)
    parser.add_argument("--steps", type=int, default=10, help="between checkpoints")
    parser.add_argument("--batch", type=int, default=2, help="sequences of 128 tokens")
    parser.add_argument("--rate", type=float, default=2e-5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        series = {part: Rivals(Path(folder, part)) for part in ("weights", "optimizer")}
        for states in fine_tune(options):
            for part, rivals in series.items():
                rivals.save(states[part])
        for part, rivals in series.items():
            rivals.report(f"{part}, all")
            rivals.keep_last_two()
            rivals.report(f"{part}, last two")
            loaded = rivals.store.load("latest", framework="torch")
            assert all(torch.equal(loaded[name], tensor.cpu()) for name, tensor in states[part].items())


if __name__ == "__main__":
    main()
