# With no image, a job runs directly on this machine, in a folder of its own.
name: hello
commands:
  - echo "Hello from $BERTH_JOB_NAME, on $(uname -sm)."
resources:
  memory: 128MB
