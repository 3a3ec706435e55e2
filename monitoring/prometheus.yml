global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Each rank writes a file with its address into run.metrics_targets, which is mounted or linked here as targets/.
  - job_name: sed_dist
    honor_labels: true # a rank's metrics and its target file have identical labels
    file_sd_configs:
      - files: [targets/*.json]
        refresh_interval: 10s # inotify does not report writes from other hosts on a shared file system
