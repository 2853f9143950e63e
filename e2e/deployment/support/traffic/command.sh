# What the traffic's `jobdock work` runs. workers.mjs says what it must do.
set -eu
input=$(cat)
name=$(echo "$input" | jq -r .name)
gate=$(echo "$input" | jq -r '.gate // empty')

echo "$name" >> "$EFFECTS_FILE"
while [ -n "$gate" ] && [ ! -e "$gate" ]; do sleep 0.1; done
echo "\"$name\""
