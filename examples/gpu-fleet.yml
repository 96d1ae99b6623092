# EC2 instances with a GPU of 24 GB or more, on spot where it can be had. It needs a deployed stack.
type: fleet
name: gpu
nodes: 0..8
resources: { gpu: "24GB.." }
spot_policy: auto
idle_duration: 5m
