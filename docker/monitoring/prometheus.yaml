# For the compose stack. Where servers want a token, make one with "duewheel token prometheus --role monitor",
# and add to the job: authorization: { credentials_file: PATH_OF_THAT_TOKEN }
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: duewheel
    static_configs:
      - targets: ['server-1:7420', 'server-2:7420', 'worker:7420']
