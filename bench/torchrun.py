"""Trains a small model with DistributedDataParallel. FAULT says how the rank CULPRIT fails after five steps."""
import ctypes
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
fault = os.environ["FAULT"] if os.environ["RANK"] == os.environ["CULPRIT"] else "none"

for step in range(20):
    if step == 5 and fault == "exception":
        raise ValueError("The batch has a label that is out of range.")
    if step == 5 and fault == "crash":
        ctypes.string_at(0)
    if step == 5 and fault == "memory":
        held = [torch.ones(2**24) for _ in range(100)]
    optimizer.zero_grad()
    model(torch.randn(8, 64)).square().mean().backward()
    optimizer.step()

print(f"Trained on {dist.get_world_size()} ranks.")
dist.destroy_process_group()
