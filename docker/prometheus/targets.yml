# The exporters to scrape. Prometheus notices a change without a restart.
# For example: targets: ["n001:9400", "n001:9100"]
- targets: []
