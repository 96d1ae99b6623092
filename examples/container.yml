# Needs Docker. The first two attempts run out of memory, and each time the job gets twice as much.
name: grow
image: python:3.13-slim
commands:
  - python -c "data = b'x' * (200 * 2**20); print('200 MB fits')"
resources:
  memory: 64MB
on_oom: { grow: 2, max: 512MB }
