# Each layer may use those above it in this file, and no others.
includes = include_directories('.')
configure_file(output: 'version.h',
  configuration: {'GPUWARD_VERSION': '"@0@"'.format(meson.project_version())})

base_sources = files(
  'base/error.c',
  'base/exec.c',
  'base/file.c',
  'base/id_map.c',
  'base/json.c',
  'base/notify.c',
  'base/options.c',
  'base/schema.c',
  'base/text.c',
  'base/typing.c',
  'base/units.c',
  'base/watch.c',
  'base/yaml.c',
)
base = declare_dependency(
  link_with: static_library('base', base_sources, dependencies: [glib, jansson, libyaml]),
  include_directories: includes,
  dependencies: [glib, jansson, libyaml])

core_sources = files(
  'core/app.c',
  'core/assignment.c',
  'core/container.c',
  'core/demand.c',
  'core/gpu.c',
  'core/gpu_ref.c',
  'core/grant.c',
  'core/inventory.c',
  'core/lease.c',
  'core/limits.c',
  'core/listing.c',
  'core/mark.c',
  'core/mask.c',
  'core/offer.c',
  'core/pass.c',
  'core/pattern.c',
  'core/pattern_yaml.c',
  'core/person.c',
  'core/placement.c',
  'core/policy.c',
  'core/policy_parse.c',
  'core/policy_schema.c',
  'core/pool.c',
  'core/portion.c',
  'core/queue.c',
  'core/queue_report.c',
  'core/request.c',
  'core/rights.c',
  'core/room.c',
  'core/seat.c',
  'core/selector.c',
  'core/sharing.c',
  'core/site_match.c',
  'core/succession.c',
  'core/ticket.c',
  'core/topology.c',
  'core/turns.c',
  'core/xid.c',
)
core = declare_dependency(
  link_with: static_library('core', core_sources, dependencies: base),
  dependencies: base)

host_sources = files(
  'host/cgroup.c',
  'host/changes.c',
  'host/char_link.c',
  'host/child.c',
  'host/device_filter.c',
  'host/device_program.c',
  'host/discovery/amd.c',
  'host/discovery/device.c',
  'host/discovery/discovery.c',
  'host/discovery/drm.c',
  'host/discovery/findings.c',
  'host/discovery/intel.c',
  'host/discovery/intel_memory.c',
  'host/discovery/kfd.c',
  'host/discovery/nvidia.c',
  'host/discovery/nvidia_events.c',
  'host/discovery/nvidia_nodes.c',
  'host/discovery/nvidia_query.c',
  'host/discovery/nvml.c',
  'host/discovery/pci_ids.c',
  'host/discovery/scan.c',
  'host/gauge.c',
  'host/host.c',
  'host/memory_limit.c',
  'host/meter.c',
  'host/mps/compute_mode.c',
  'host/mps/home.c',
  'host/mps/mps.c',
  'host/mps/program.c',
  'host/mps/v2.c',
  'host/mps/v3.c',
  'host/node_acl.c',
  'host/node_copy.c',
  'host/node_owner.c',
  'host/people.c',
  'host/policy_file.c',
  'host/probe.c',
  'host/process.c',
)
host = declare_dependency(
  link_with: static_library('host', host_sources, dependencies: [core, libacl]),
  dependencies: [core, libacl, libdl])

subdir('ledger')

wire_sources = files(
  'wire/client.c',
  'wire/endpoint.c',
  'wire/launch.c',
  'wire/protocol.c',
)
wire = declare_dependency(
  link_with: static_library('wire', wire_sources, dependencies: base),
  dependencies: base)

oci_sources = files(
  'oci/bundle.c',
  'oci/cdi.c',
  'oci/dockerd.c',
  'oci/document.c',
  'oci/edits.c',
  'oci/invocation.c',
  'oci/toolkit.c',
  'oci/voucher.c',
)
oci = declare_dependency(
  link_with: static_library('oci', oci_sources, dependencies: [host, wire]),
  dependencies: [host, wire])

runtime_sources = files(
  'oci/runtime_later.c',
  'oci/runtime_main.c',
  'oci/runtime_start.c',
)

slurm_sources = files(
  'slurm/allotment.c',
  'slurm/cores.c',
  'slurm/gres_check.c',
  'slurm/gres_read.c',
  'slurm/gres_write.c',
  'slurm/ranges.c',
)
slurm = declare_dependency(
  link_with: static_library('slurm', slurm_sources, dependencies: host),
  dependencies: host)

nomad_job = declare_dependency(
  link_with: static_library('nomad-job', 'nomad/constraints.c', 'nomad/job.c', dependencies: core),
  dependencies: core)

nomad_sources = files(
  'nomad/api.c',
  'nomad/claims.c',
  'nomad/clerk.c',
  'nomad/config.c',
  'nomad/devices.c',
  'nomad/grpc.c',
  'nomad/main.c',
  'nomad/message.c',
  'nomad/plugin.c',
  'nomad/reservation.c',
  'nomad/stats.c',
  'nomad/survivors.c',
)
nomad_sources += custom_target('plugin-protocol',
  input: 'nomad/plugin.proto', output: ['plugin.pb-c.c', 'plugin.pb-c.h'],
  command: [find_program('protoc'), '--c_out=@OUTDIR@', '--proto_path=@CURRENT_SOURCE_DIR@/nomad', '@INPUT@'])

daemon_sources = files(
  'daemon/access.c',
  'daemon/archivist.c',
  'daemon/assign.c',
  'daemon/broker.c',
  'daemon/bulletin.c',
  'daemon/caller.c',
  'daemon/claim.c',
  'daemon/connection.c',
  'daemon/delivery.c',
  'daemon/eviction.c',
  'daemon/gauges.c',
  'daemon/handlers.c',
  'daemon/health.c',
  'daemon/helper.c',
  'daemon/holding.c',
  'daemon/holding_search.c',
  'daemon/interlude.c',
  'daemon/job.c',
  'daemon/job_cgroup.c',
  'daemon/job_limit.c',
  'daemon/job_tag.c',
  'daemon/main.c',
  'daemon/op.c',
  'daemon/op_containers.c',
  'daemon/op_exchange.c',
  'daemon/op_gpus.c',
  'daemon/op_leases.c',
  'daemon/op_nomad.c',
  'daemon/op_policy.c',
  'daemon/op_slurm.c',
  'daemon/op_tickets.c',
  'daemon/op_usage.c',
  'daemon/outfit.c',
  'daemon/roll_call.c',
  'daemon/sentry.c',
  'daemon/server.c',
  'daemon/sharing_state.c',
  'daemon/supervisor.c',
  'daemon/survey.c',
  'daemon/sweeper.c',
  'daemon/tally.c',
  'daemon/task.c',
  'daemon/waiter.c',
  'daemon/watchdog.c',
)

cli_sources = files(
  'cli/acquire.c',
  'cli/app_files.c',
  'cli/apps.c',
  'cli/asking.c',
  'cli/capture.c',
  'cli/check.c',
  'cli/container.c',
  'cli/deploy.c',
  'cli/deployed.c',
  'cli/doctor.c',
  'cli/drain.c',
  'cli/engine.c',
  'cli/engine_line.c',
  'cli/exec.c',
  'cli/explain.c',
  'cli/export.c',
  'cli/export_gres.c',
  'cli/gpu_view.c',
  'cli/labels.c',
  'cli/list.c',
  'cli/local.c',
  'cli/main.c',
  'cli/output.c',
  'cli/release.c',
  'cli/rollout.c',
  'cli/run.c',
  'cli/share_view.c',
  'cli/slurm.c',
  'cli/status.c',
  'cli/table.c',
  'cli/ticket.c',
  'cli/top.c',
  'cli/topology_view.c',
  'cli/undeploy.c',
  'cli/usage.c',
)

subdir('usage')
subdir('doctor')
subdir('top')
subdir('exporter')
