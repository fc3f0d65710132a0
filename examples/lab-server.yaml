# A lab's server, shared by staff and students, with a JupyterHub for the students.
version: 1

gpu-labels:
  - label: all
    all: true
  - label: small
    max-number-gpus: 1              # for each lease
    gpu-patterns:                   # any one of these is enough
      - memory < "30 GiB"
      - id == "MIG-*"

# With --memory, several jobs fit on one of the small GPUs.
sharing:
  - label: small

resource-profiles:
  - name: research
    gpu-labels: [all, small]
    max-gpus-per-user: 4
    max-time: 7d                    # also the time of a lease that names none
  - name: teaching
    gpu-labels: [small]
    max-gpus: 4                     # for all students together
    max-gpus-per-user: 1
    max-time: 4h

tenants:
  - name: staff
    groups: [staff]
    resource-profile: research
    priority: 10                    # ahead of students in the queue; nobody is evicted
  - name: students
    groups: ["*"]                   # everyone else
    resource-profile: teaching

# The hub asks on behalf of its users, who need have no Unix account.
launchers:
  - {user: jupyterhub, tenants: [students]}
