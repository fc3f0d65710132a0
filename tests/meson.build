suites = {
  'activity': core,
  'app': core,
  'base': base,
  'core': core,
  'ledger': ledger,
  'memory': host,
  'nomad_job': nomad_job,
  'pattern': core,
  'policy': core,
  'queue': core,
  'queue_random': core,
  'succession': core,
  'topology': core,
  'watch': base,
}

# This one is checked against the kernel's own layouts, which libdrm ships.
libdrm = dependency('libdrm', required: false, include_type: 'system')
if libdrm.found()
  suites += {'intel_memory': [host, libdrm.partial_dependency(compile_args: true)]}
endif

foreach name, needs : suites
  test(name,
    executable('test-' + name, 'unit' / 'test_' + name + '.c', 'unit' / 'fixtures.c',
      'unit' / 'world.c',
      dependencies: [core, needs, glib]),
    env: {'G_TEST_SRCDIR': meson.current_source_dir() / 'unit', 'G_SLICE': 'always-malloc'},
    protocol: 'tap')
endforeach

test('grpc',
  executable('test-grpc', 'unit' / 'test_grpc.c', '..' / 'src' / 'nomad' / 'grpc.c',
    dependencies: [base, glib, plugin_libraries]),
  env: {'G_SLICE': 'always-malloc'},
  protocol: 'tap')

shared_module('libnvidia-ml', nvml_sources,
  name_prefix: '', name_suffix: 'so.1',
  dependencies: [sim_image, glib],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'old-nvml.map')

subdir('fuzz')
