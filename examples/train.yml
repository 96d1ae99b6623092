# Sends a script, and keeps its checkpoint. The first attempt fails halfway, and the second goes on from there.
# Afterwards: berth outputs train
name: train
files: [train.sh]
commands: sh train.sh ${{ run.args }}
outputs: [checkpoints]
resources: { memory: 64MB }
retry: { on_events: [error], attempts: 2 }
