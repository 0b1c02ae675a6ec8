global:
  scrape_interval: 30s

scrape_configs:
  - job_name: exporters
    file_sd_configs:
      - files: [targets.yml]
