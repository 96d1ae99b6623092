# awk doubles a string until it is killed. The shell then exits with 1, which is all that most schedulers would tell you.
name: out-of-memory
commands:
  - echo "Loading the data set…"
  - awk 'BEGIN { s = "x"; while (1) s = s s }' || exit 1
resources:
  memory: 64MB
