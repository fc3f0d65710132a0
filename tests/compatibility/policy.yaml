# Every key that has been released.
version: 1
ignored-gpus: ['pci == "0000:00:02.0"']
extra-drivers: [virtio_gpu]
launchers: [{user: hub, tenants: [acme]}]
observers: [carol]
queue: {hold-time: 15m}
history: {keep: 365d}
fence:
  enabled: false
  exempt-users: [carol]
  scheduler-cgroups: {slurm: [/hpc.slice], nomad: [/jobs.slice]}
strays: {warn-after: 1h, end-after: 2h}
idle: {warn-after: 1h, reclaim-after: 2h}
gpu-labels:
  - {label: all, all: true}
  - {label: shared, max-number-gpus: 1, gpu-patterns: ['index < 2']}
  - {label: batch, gpu-patterns: ['index == 7']}
delegate: [{label: batch, to: slurm}]
sharing: [{label: shared, mode: time-slice, max-leases: 4}]
mps:
  multi-user: false
  set-compute-mode: false
  namespaces: false
  daemons:
    - pipe-directory: /run/mps
      log-directory: /var/log/mps
      shm-directory: /dev/shm
      socket: control
      user: root
      multi-user: true
      gpus: ['index == 6']
resource-profiles:
  - name: p
    gpu-labels: [{name: all}]
    max-gpus: 6
    max-gpus-per-user: 6
    max-time: 48h
    max-memory: 1TiB
    max-compute: 100
tenants:
  - name: acme
    users: [alice]
    groups: [lab]
    nomad-namespaces: [acme]
    resource-profile: p
    priority: 1
    assigned-sites: [{name: here, resource-profile: p}]
sites:
  - {name: here, hosts: ['*'], labels: {region: se}, gpu-labels: []}
