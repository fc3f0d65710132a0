install_data('slurm/gpuward-slurm', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')

# These two change the host, so it is for its administrator to put them in place.
slurm_directory = get_option('datadir') / 'gpuward' / 'slurm'
install_data('slurm/70-gpuward-slurm.rules', install_dir: slurm_directory)
configure_file(input: 'slurm/gpuward-gres.service.in', output: 'gpuward-gres.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install: true, install_dir: slurm_directory)

subdir('monitoring')
subdir('systemd')
