# Serves a page on the job's port 8000, which `berth run` and `berth attach` forward to yours.
name: web
image: busybox:1.37
commands:
  - echo hello > index.html
  - httpd -f -v -p 8000
ports: [8000]
resources: { memory: 64MB }
max_duration: 1h
