mkdir -p checkpoints
done=$(cat checkpoints/epoch 2> /dev/null || echo 0)
for epoch in $(seq $((done + 1)) "${1:-4}"); do
  echo "epoch $epoch"
  echo "$epoch" > checkpoints/epoch
  [ "$epoch" != 2 ] || exit 1
done
