#!/bin/bash
# One simulation as a job array: each task runs a shard, and a last job merges them.
#
#     job=$(sbatch --parsable --array=0-15 --gpus=1 array.sbatch -f head.json -n 1e11 -s head)
#     sbatch --dependency=afterok:$job --wrap 'mcxcl --merge head.shard*.h5 -s head'
#
# To repeat only the shards that failed, give their total in SHARDS:
#
#     SHARDS=16 sbatch --array=3,7-9 --gpus=1 array.sbatch -f head.json -n 1e11 -s head
#
#SBATCH --job-name=turbid-array
#SBATCH --output=%x-%A-%a.log
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@60

# Every shard keeps a checkpoint, so that they all divide the new photons of a larger -n alike.
exec "${MCXCL:-mcxcl}" "$@" --checkpoint 600 --resume \
    --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
