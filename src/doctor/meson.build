doctor_sources = files(
  'chart.c',
  'check_cdi.c',
  'check_daemon.c',
  'check_engines.c',
  'check_fence.c',
  'check_gpus.c',
  'check_nodes.c',
  'check_nomad.c',
  'check_policy.c',
  'check_sharing.c',
  'check_slurm.c',
  'doctor.c',
  'hcl.c',
  'inquiry.c',
  'service.c',
  'verdict.c',
)
doctor = declare_dependency(
  link_with: static_library('doctor', doctor_sources, dependencies: [oci, slurm]),
  dependencies: [oci, slurm])
