# Alerts on gpuward-exporter's metrics. Name this file in Prometheus's rule_files.
groups:
  - name: gpuward
    rules:
      - alert: GpuwardExporterDown
        # Whatever its job is called, it is a target that has served gpuward's metrics.
        expr: up == 0 and on (job, instance) max_over_time(gpuward_exporter_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped; see 'systemctl status gpuward-exporter'."

      - alert: GpuwardDaemonDown
        expr: gpuward_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No daemon answers on {{ $labels.instance }}; run 'gpuward doctor'."

      - alert: GpuwardNotObserver
        expr: gpuward_observer == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Add the user of the exporter on {{ $labels.instance }} to the policy's observers."

      - alert: GpuwardFenceDown
        expr: gpuward_fence_enabled == 1 and gpuward_fence_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Anyone on {{ $labels.instance }} can open any GPU; 'gpuward status' says why."

      - alert: GpuwardGpuFailed
        # To drain a failed GPU is to acknowledge it.
        expr: gpuward_gpu_healthy == 0 and gpuward_gpu_drained == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.index }} of {{ $labels.instance }} has failed; 'gpuward status' says why."

      - alert: GpuwardGpuHot
        expr: gpuward_gpu_temperature_celsius >= 90
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.index }} of {{ $labels.instance }} is at {{ $value }} C."

      - alert: GpuwardStray
        expr: gpuward_gpu_strays > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.index }} of {{ $labels.instance }} is used without a lease."

      - alert: GpuwardIdleWhileOthersWait
        expr: gpuward_user_longest_idle_seconds > 3600 and on (job, instance) gpuward_waiting_requests > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.user }} has held an idle lease on {{ $labels.instance }} for over an hour."

      - alert: GpuwardLongWait
        expr: gpuward_user_longest_wait_seconds > 6 * 3600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.user }} has waited on {{ $labels.instance }} for over six hours."
