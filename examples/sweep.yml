# Six children, one for each combination. Try: berth run examples/sweep.yml
matrix: { RATE: [0.1, 0.01], SEED: 1..3 }
concurrency: 2
commands:
  - echo "rate $RATE, seed $SEED" | tee result
outputs: [result]
resources: { cpu: 0.5, memory: 64MB }
