# berth apply -f examples/fleet.yml, after putting your own machines here. Each needs Linux, sshd and access to Docker.
type: fleet
name: lab
ssh_config:
  # identity_file: ~/.ssh/lab   # else your usual keys, and ssh-agent
  user: ops
  hosts:
    - lab1.example.com
    - { hostname: lab2.example.com, port: 2222 }
