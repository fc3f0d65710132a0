resources = 'lib' / 'gpuward' / 'sim'

sim_spec = declare_dependency(
  link_with: static_library('spec', 'spec.c', dependencies: base, gnu_symbol_visibility: 'hidden'),
  dependencies: base)

sim_sources = files('children.c', 'main.c', 'stage.c', 'tree.c')
sim_arguments = ['-DINSTALLED_RESOURCES="../@0@"'.format(resources)]

# Out of the loader's own search, so that it can never stand in for the real one by accident.
shared_module('libnvidia-ml', 'nvml.c',
  name_prefix: '', name_suffix: 'so.1',
  dependencies: sim_spec,
  gnu_symbol_visibility: 'hidden', link_args: '-Wl,--exclude-libs,ALL',
  install: true, install_dir: resources)

foreach name : ['eight-shuffled', 'one-a10', 'two-m60']
  configure_file(input: 'hosts' / name + '.json', output: name + '.json', copy: true,
    install: true, install_dir: resources)
endforeach
