# A fleet of small sites. Every host gets this same file, and finds its site by its own name.
version: 1

gpu-labels:
  - label: all
    all: true

sites:
  - name: stockholm-sergel
    hosts: ["stockholm-sergel-*"]
    labels: {region: se}
    gpu-labels:                     # only here, besides the global ones
      - label: any-tesla
        max-number-gpus: 1
        gpu-patterns:
          - vendor == "NVIDIA", name == "*Tesla*"
  - name: oslo-central
    hosts: ["oslo-central-*"]
    labels: {region: "no"}

resource-profiles:
  - name: t-acme-gpu
    gpu-labels: [{name: all}]
    max-gpus: 2
  - name: t-acme-edge               # replaces gpu-labels, and leaves max-gpus as it is
    gpu-labels: [{name: any-tesla}]

tenants:
  - name: acme
    groups: [acme]
    resource-profile: t-acme-gpu
    assigned-sites:                 # acme has no GPU on any other site
      - name: stockholm-sergel
        resource-profile: t-acme-edge
      - name: oslo-central
