project('gpuward', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized',
                    'b_pie=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68',
  cc.get_supported_arguments(
    '-fstack-protector-strong', '-fstack-clash-protection',
    '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wvla',
    # Callbacks ignore parameters, and rows of tables leave out what is zero.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers'),
  language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
glib_headers = glib.partial_dependency(compile_args: true)
# Each `run` would wait for the loader to map GLib and what that needs.
glib_for_cli = dependency('glib-2.0', static: get_option('static-glib'), include_type: 'system')
jansson = dependency('jansson', version: '>= 2.13')
sqlite = dependency('sqlite3', version: '>= 3.34')
libyaml = dependency('yaml-0.1', version: '>= 0.2.2')
libacl = dependency('libacl')
libdl = cc.find_library('dl', required: false)

# For Nomad's plugin alone.
plugin_libraries = [
  dependency('libcurl'),
  dependency('libnghttp2'),
  dependency('libprotobuf-c', version: '>= 1.3.3'),
  dependency('msgpack-c', 'msgpack'),
]

subdir('src')
subdir('sim')

# The programs are built side by side, as they are installed, because they start one another.
# A command calls few of the functions that this one imports, and `run` would wait for them all.
# Those in `programs` give their --help to the manual and the completion.
programs = {'gpuward': executable('gpuward', cli_sources,
  dependencies: [oci, nomad_job, slurm, doctor, usage_report, glib_for_cli],
  link_args: '-Wl,-z,lazy', install: true)}
programs += {'gpuward-daemon': executable('gpuward-daemon', daemon_sources,
  dependencies: [oci, ledger, usage_report, glib], install: true)}
executable('gpuward-runtime', runtime_sources, dependencies: [oci, glib], install: true)
executable('nomad-device-gpuward', nomad_sources,
  dependencies: [host, wire, plugin_libraries, glib], install: true)
programs += {'gpuward-top': executable('gpuward-top', top_sources,
  dependencies: [core, wire, top_libraries, glib], install: true)}
programs += {'gpuward-exporter': executable('gpuward-exporter', exporter_sources,
  dependencies: [wire, exporter_libraries, glib], install: true)}
programs += {'gpuward-sim': executable('gpuward-sim', sim_sources,
  c_args: sim_arguments, dependencies: [sim_image, host, wire, glib], install: true)}

subdir('integrations')
subdir('man')
subdir('bench')
subdir('tests')
