# A task file as dstack takes it.
type: task
name: finetune
python: 3.12
env:
  - HF_TOKEN=${{ secrets.hf }}
commands:
  - uv pip install torch tensorboard
  - tensorboard --logdir runs &
  - python -c "import torch; print(torch.cuda.device_count(), $DSTACK_GPUS_NUM)"
ports: [6006]
resources:
  gpu: 24GB..
  shm_size: 8GB
spot_policy: auto
max_duration: 6h
