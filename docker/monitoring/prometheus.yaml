# For the compose stack. Where servers have a token, add: authorization: { credentials_file: PATH_OF_THE_READ_TOKEN }
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: duewheel
    static_configs:
      - targets: ['server-1:7420', 'server-2:7420', 'worker:7420']
