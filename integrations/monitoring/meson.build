install_data('gpuward-alerts.yaml', 'gpuward-dashboard.json',
  install_dir: get_option('datadir') / 'gpuward' / 'monitoring')
