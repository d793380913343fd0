"""Trains a small byte-level model. Kill it at any moment and run it again: it ends with the very same weights."""

import argparse
import os
from pathlib import Path

import torch

import headrace

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("store")
parser.add_argument("--steps", type=int, default=500)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
options = parser.parse_args()

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)

CONTEXT = 16
text = torch.tensor(list(Path(argparse.__file__).read_bytes()), device=options.device)
windows = text.unfold(0, CONTEXT + 1, 1)
model = torch.nn.Sequential(
    torch.nn.Embedding(256, 32),
    torch.nn.Flatten(),
    torch.nn.Linear(CONTEXT * 32, 1024),
    torch.nn.GELU(),
    torch.nn.Linear(1024, 256),
).to(options.device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)

store = headrace.Store(options.store)
step = 0
if "latest" in store:
    store.load("latest", only="model", into=model.state_dict())
    rest = store.load("latest", only=["optimizer", "schedule", "random", "step"], framework="torch")
    optimizer.load_state_dict(rest["optimizer"])
    schedule.load_state_dict(rest["schedule"])
    torch.set_rng_state(rest["random"])
    step = rest["step"]
    print(f"resumed at step {step}")

pending = None
while step < options.steps:
    batch = windows[torch.randint(len(windows), (256,))]
    loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]), batch[:, -1])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    step += 1
    if step % 10 == 0:
        if pending:
            # Raises if the save before failed.
            pending.result()
        state = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "schedule": schedule.state_dict(),
            "random": torch.get_rng_state(),
            "step": step,
        }
        pending = store.save_async(f"step-{step}", state)
        print(f"step {step}: loss {loss.item():.3f}")

if pending:
    pending.result()
store.forget(keep_last=2)
store.gc()
print("weights", headrace.hash(torch.nn.utils.parameters_to_vector(model.parameters())))
