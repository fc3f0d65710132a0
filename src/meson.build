# Each layer may use those above it in this file, and no others.
includes = include_directories('.')
configure_file(output: 'version.h',
  configuration: {'GPUWARD_VERSION': '"@0@"'.format(meson.project_version())})

base_sources = files(
  'base/error.c',
  'base/exec.c',
  'base/file.c',
  'base/json.c',
  'base/options.c',
  'base/text.c',
  'base/typing.c',
  'base/units.c',
  'base/yaml.c',
)
base = declare_dependency(
  link_with: static_library('base', base_sources, dependencies: [glib, jansson, libyaml]),
  include_directories: includes,
  dependencies: [glib, jansson, libyaml])

core_sources = files(
  'core/demand.c',
  'core/gpu.c',
  'core/gpu_ref.c',
  'core/grant.c',
  'core/inventory.c',
  'core/lease.c',
  'core/listing.c',
  'core/mark.c',
  'core/mask.c',
  'core/pass.c',
  'core/pattern.c',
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
  'host/host.c',
  'host/memory_limit.c',
  'host/meter.c',
  'host/mps/compute_mode.c',
  'host/mps/mps.c',
  'host/mps/program.c',
  'host/mps/v2.c',
  'host/mps/v3.c',
  'host/node_acl.c',
  'host/people.c',
  'host/policy_file.c',
  'host/probe.c',
  'host/process.c',
)
host = declare_dependency(
  link_with: static_library('host', host_sources, dependencies: [core, libacl]),
  dependencies: [core, libacl, libdl])

ledger_sources = files(
  'ledger/db.c',
  'ledger/effects.c',
  'ledger/ledger.c',
  'ledger/marks.c',
  'ledger/schema.c',
)
ledger = declare_dependency(
  link_with: static_library('ledger', ledger_sources, dependencies: [core, sqlite]),
  dependencies: [core, sqlite])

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
  'oci/cdi.c',
  'oci/toolkit.c',
)
oci = declare_dependency(
  link_with: static_library('oci', oci_sources, dependencies: host),
  dependencies: host)

daemon_sources = files(
  'daemon/access.c',
  'daemon/broker.c',
  'daemon/caller.c',
  'daemon/claim.c',
  'daemon/connection.c',
  'daemon/delivery.c',
  'daemon/eviction.c',
  'daemon/handlers.c',
  'daemon/health.c',
  'daemon/helper.c',
  'daemon/holding.c',
  'daemon/job.c',
  'daemon/job_cgroup.c',
  'daemon/job_limit.c',
  'daemon/job_tag.c',
  'daemon/main.c',
  'daemon/op.c',
  'daemon/op_gpus.c',
  'daemon/op_leases.c',
  'daemon/op_policy.c',
  'daemon/sentry.c',
  'daemon/server.c',
  'daemon/sharing_state.c',
  'daemon/supervisor.c',
  'daemon/survey.c',
  'daemon/tally.c',
  'daemon/task.c',
  'daemon/waiter.c',
  'daemon/watch.c',
  'daemon/watchdog.c',
)

cli_sources = files(
  'cli/acquire.c',
  'cli/asking.c',
  'cli/capture.c',
  'cli/check.c',
  'cli/drain.c',
  'cli/explain.c',
  'cli/export.c',
  'cli/gpu_view.c',
  'cli/labels.c',
  'cli/list.c',
  'cli/local.c',
  'cli/main.c',
  'cli/output.c',
  'cli/release.c',
  'cli/run.c',
  'cli/share_view.c',
  'cli/status.c',
  'cli/table.c',
  'cli/topology_view.c',
)
