# For 'promtool test rules'. In each case host a is in trouble, and the others only nearly.
rule_files: [gpuward-alerts.yaml]
tests:
  - name: the exporter and its daemon
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1 0x20}
      - {series: 'gpuward_exporter_build_info{instance="a"}', values: 1 stale}
      - {series: 'up{instance="not-ours"}', values: 0x20}
      - {series: 'gpuward_up{instance="a"}', values: 1 0x20}
      - {series: 'gpuward_up{instance="restarted"}', values: 1x18 0 0 1}
      - {series: 'gpuward_observer{instance="a"}', values: 0x20}
      - {series: 'gpuward_observer{instance="b"}', values: 1x20}
    alert_rule_test:
      - alertname: GpuwardExporterDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot be scraped; see 'systemctl status gpuward-exporter'."}
      - alertname: GpuwardDaemonDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "No daemon answers on a; run 'gpuward doctor'."}
      - alertname: GpuwardNotObserver
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Add the user of the exporter on a to the policy's observers."}

  - name: the fence and strays
    interval: 1m
    input_series:
      - {series: 'gpuward_fence_enabled{instance="a"}', values: 1x20}
      - {series: 'gpuward_fence_up{instance="a"}', values: 0x20}
      - {series: 'gpuward_fence_enabled{instance="unfenced"}', values: 0x20}
      - {series: 'gpuward_fence_up{instance="unfenced"}', values: 0x20}
      - {series: 'gpuward_gpu_strays{instance="a", index="1"}', values: 2x20}
      - {series: 'gpuward_gpu_strays{instance="lately", index="1"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: GpuwardFenceDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "Anyone on a can open any GPU; 'gpuward status' says why."}
      - alertname: GpuwardStray
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, index: "1", severity: warning}
            exp_annotations: {summary: GPU 1 of a is used without a lease.}

  - name: health
    interval: 1m
    input_series:
      - {series: 'gpuward_gpu_healthy{instance="a", index="0"}', values: 0x20}
      - {series: 'gpuward_gpu_drained{instance="a", index="0"}', values: 0x20}
      - {series: 'gpuward_gpu_healthy{instance="drained", index="0"}', values: 0x20}
      - {series: 'gpuward_gpu_drained{instance="drained", index="0"}', values: 1x20}
      - {series: 'gpuward_gpu_temperature_celsius{instance="a", index="1"}', values: 92x20}
      - {series: 'gpuward_gpu_temperature_celsius{instance="warm", index="1"}', values: 89x20}
    alert_rule_test:
      - alertname: GpuwardGpuFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, index: "0", severity: critical}
            exp_annotations: {summary: "GPU 0 of a has failed; 'gpuward status' says why."}
      - alertname: GpuwardGpuHot
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, index: "1", severity: warning}
            exp_annotations: {summary: GPU 1 of a is at 92 C.}

  - name: the queue
    interval: 1m
    input_series:
      - {series: 'gpuward_user_longest_idle_seconds{instance="a", user="alice"}', values: 3600+60x20}
      - {series: 'gpuward_waiting_requests{instance="a"}', values: 1x20}
      - {series: 'gpuward_user_longest_idle_seconds{instance="calm", user="alice"}', values: 9000x20}
      - {series: 'gpuward_waiting_requests{instance="calm"}', values: 0x20}
      - {series: 'gpuward_user_longest_wait_seconds{instance="a", user="bob"}', values: 21000+60x20}
      - {series: 'gpuward_user_longest_wait_seconds{instance="a", user="carol"}', values: 0+60x20}
    alert_rule_test:
      - alertname: GpuwardIdleWhileOthersWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, user: alice, severity: warning}
            exp_annotations: {summary: alice has held an idle lease on a for over an hour.}
      - alertname: GpuwardLongWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, user: bob, severity: info}
            exp_annotations: {summary: bob has waited on a for over six hours.}
