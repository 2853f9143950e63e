#!/bin/sh
# Compresses each of a job's input files. Any script becomes a worker this way:
#
#   jobdock work gzip -- examples/gzip.sh
set -eu

set -- "$JOBDOCK_INPUT_DIR"/*
if [ ! -e "$1" ]; then
    echo "Give the job at least one file, in inputFileIds." >&2
    exit 65 # Fails for good, as another attempt would find no more files.
fi

count=0
for file; do
    name=${file##*/}
    echo "Compressing $name" >&2 # Stderr is the job's log.
    gzip <"$file" >"$JOBDOCK_OUTPUT_DIR/$name.gz"
    count=$((count + 1))
    jobdock report --stage compressing --progress $((100 * count / $#)) --processed-items $count --total-items $#
done

echo "{\"files\": $count}" # Stdout is its result.
