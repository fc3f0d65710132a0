# A workstation: everyone may use every GPU, and the desktop's own is left alone.
version: 1

# Never granted, never hidden from a job. Find the address with `gpuward list`.
ignored-gpus:
  - pci == "0000:00:02.0"

# With no `tenants`, labels are only a way to ask: gpuward run -l large -- python train.py
gpu-labels:
  - label: large
    gpu-patterns:
      - memory >= "20 GiB"
