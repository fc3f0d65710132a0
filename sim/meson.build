resources = 'lib' / 'gpuward' / 'sim'

sim_image = declare_dependency(
  link_with: static_library('image', 'driver.c', 'fields.c', 'image.c', 'image_nvml.c', 'image_sysfs.c', 'spec.c',
    dependencies: base),
  dependencies: base)

sim_sources = files('children.c', 'main.c', 'stage.c', 'tree.c')
sim_arguments = ['-DINSTALLED_RESOURCES="../@0@"'.format(resources)]

# Out of the loader's own search, so that it can never stand in for the real one by accident.
nvml_sources = files('nvml.c', 'nvml_answers.c', 'nvml_events.c', 'nvml_sharing.c')
shared_module('libnvidia-ml', nvml_sources,
  name_prefix: '', name_suffix: 'so.1',
  dependencies: [sim_image, glib],
  gnu_symbol_visibility: 'hidden', link_args: '-Wl,--exclude-libs,ALL',
  install: true, install_dir: resources)

# These are in PATH only under gpuward-sim.
executable('nvidia-cuda-mps-control', 'mps_daemon.c', 'mps_main.c', 'mps_v2.c', 'mps_v3.c', 'mps_wire.c',
  dependencies: [sim_image, glib], install: true, install_dir: resources)
executable('gpuward-sim-load', 'load.c', 'mps_wire.c',
  dependencies: [sim_image, glib], install: true, install_dir: resources)

foreach name : ['eight-nvlink', 'eight-shuffled', 'mixed', 'one-a10', 'two-m60']
  configure_file(input: 'hosts' / name + '.json', output: name + '.json', copy: true,
    install: true, install_dir: resources)
endforeach
