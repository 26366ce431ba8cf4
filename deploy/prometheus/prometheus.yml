global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  # Compose's DNS gives one address for each copy of a service, so scaling needs no change here.
  - job_name: sluice
    dns_sd_configs:
      - names: [ingress, dispatcher, worker]
        type: A
        port: 8081
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: role
